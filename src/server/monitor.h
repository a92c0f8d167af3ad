// What the daemon tells operators about itself. As a Pusher it turns each batch's changes into
// events and counts, which are published once the batch is stored.
#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "server/event_feed.h"
#include "server/inbox.h"
#include "server/meters.h"
#include "server/task.h"

namespace fairshare {

class Monitor final : public Pusher {
 public:
  explicit Monitor(Archive* archive = nullptr) : feed_(archive) {}

  // On the loop: something that `actor` has done in this batch.
  void Note(v1::Event event, const std::string& actor);
  // On any other thread. It returns once they are stored.
  void NoteAndWait(Inbox& inbox, const std::vector<v1::Event>& events, const std::string& actor);

  EventFeed& events() { return feed_; }
  Meters& meters() { return meters_; }

  void Begin(const CoreView& view) override;
  void Push(const CoreView& view, Outbox& outbox) override;
  void Record(std::string& records) override { records += std::exchange(unrecorded_, {}); }
  void Drop(const absl::Status& /*status*/) override { noted_.clear(); }

 private:
  class News;

  void AddQueues(const CoreView& view, std::vector<v1::Event>& events);
  void AddNodes(const CoreView& view, std::vector<v1::Event>& events);
  void AddNode(const CoreView& view, const Node& node, std::vector<v1::Event>& events);

  EventFeed feed_;
  Meters meters_;

  // Only the loop touches these.
  std::optional<v1::Event> start_;  // Until the first step, which may already have calls in it.
  std::vector<v1::Event> noted_;
  std::string unrecorded_;
  uint64_t last_event_id_ = 0;
  uint64_t last_queue_id_ = 0;
  absl::flat_hash_map<NodeId, v1::NodeState> node_states_;  // As last told, unless lost.
};

}  // namespace fairshare
