// A few figures of every queue, cheap enough to take from 10,000 every other second. Pages and
// scrapes choose from it the queues that they show in full.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "fairshare/v1/types.pb.h"
#include "scheduler/inspect/standing.h"
#include "web/shared_answers.h"

namespace fairshare {

// For each lane in turn: usage, fair share and demand, in cores, bytes and counts, and then the
// hours of those that were delivered and due.
using QueueFigures = absl::InlinedVector<float, 20>;
inline constexpr size_t kFiguresPerKind = 5;

struct CountedQueue {
  std::string path;
  uint64_t id = 0;
  uint64_t parent_id = 0;
  bool leaf = false;
  bool created = false;
  ShareStanding standing;
  double size = 0;  // Its demand, as a part of the cluster in the kind where that is most.
  QueueFigures figures;

  int depth = 0;
  std::vector<const CountedQueue*> children;
  double seconds_under = 0;  // In all, since the daemon started or the queue came.
};

// Its parts point at each other, so move it and never copy it.
struct QueueCensus {
  // Fills in `by_path`, and each queue's depth and children.
  void Link();
  // Null if there is none. The path must be exact.
  const CountedQueue* Find(absl::string_view path) const {
    const auto found = by_path.find(path);
    return found == by_path.end() ? nullptr : found->second;
  }
  // Parents before their children, and the file's queues before created ones.
  std::vector<const CountedQueue*> TopDown() const;

  absl::Time time;
  std::vector<std::string> kinds;
  std::vector<CountedQueue> queues;  // By age, so the root is first.
  absl::flat_hash_map<absl::string_view, const CountedQueue*> by_path;
};

// Thread-safe.
class CensusTaker {
 public:
  explicit CensusTaker(CoreReader& reader) : answers_(reader) {}

  SharedAnswers<QueueCensus>::Shared Latest();

 private:
  void CountTimeUnder(QueueCensus& census);

  SharedAnswers<QueueCensus> answers_;
  // Of the last census. By path: the seconds under, and whether it was under then.
  absl::flat_hash_map<std::string, std::pair<double, bool>> under_;
  absl::Time last_taken_;
};

struct ShownQueue {
  const CountedQueue* counted = nullptr;
  v1::Queue queue;
  ShareStanding standing;
};

// Those of `chosen` that are still there, as the API shows them.
absl::StatusOr<std::deque<ShownQueue>> ShowQueues(Reading& reading,
                                                  const std::vector<const CountedQueue*>& chosen);

}  // namespace fairshare
