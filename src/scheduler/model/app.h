// Apps, their requests and their allocations. A `...Facts` struct is the part that is stored;
// everything else can be rebuilt from it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "resources/resources.h"
#include "scheduler/model/event_log.h"
#include "scheduler/model/queue.h"
#include "scheduler/model/specs.h"
#include "scheduler/model/totals.h"

namespace fairshare {

struct Hold;
struct Node;

enum class AllocationState : uint8_t {
  kRunning,
  kStopping,  // Its node has been told to stop it. It is charged until the node confirms.
  kEnded,
};

enum class EndReason : uint8_t {
  kNone,
  kCompleted,
  kFailed,
  kReleased,
  kCancelled,
  kAppClosed,
  kLeaseExpired,
  kNodeLost,
  kNodeRebooted,
  kMissingFromNode,
  kTimeLimit,
  kPreempted,
  kDrained,
  kGangBroken,  // Another member was lost.
  kGangFailed,  // Another member failed.
  kNotStarted,
  kRequeued,
};

// Such an attempt did not get its chance, so it is pending again unless it is given up.
constexpr bool IsLoss(EndReason reason) {
  return reason == EndReason::kNodeLost || reason == EndReason::kNodeRebooted ||
         reason == EndReason::kMissingFromNode || reason == EndReason::kPreempted ||
         reason == EndReason::kDrained || reason == EndReason::kGangBroken ||
         reason == EndReason::kNotStarted || reason == EndReason::kRequeued;
}

constexpr bool IsFailure(EndReason reason) {
  return reason == EndReason::kFailed || reason == EndReason::kTimeLimit ||
         reason == EndReason::kGangFailed;
}

// What entitles a request to preempt.
enum class Trigger : uint8_t { kNone, kMin, kShare, kPriority };

// The last word that an allocation has had of being stopped at a deadline.
struct Notice {
  bool in_force() const { return events.size() % 2 == 1; }

  EndReason reason = EndReason::kPreempted;  // Or kDrained.
  absl::Time deadline;
  // For a preemption: for whom, and why.
  AppId claimant{};
  std::string claimant_name;
  std::string claimant_queue;
  Trigger trigger = Trigger::kNone;
  // Positions in the app's event log: a notice, its withdrawal, the next notice and so on.
  std::vector<uint64_t> events;
};

struct Attempt {
  uint32_t number = 1;
  uint32_t failures = 0;  // Retries that the earlier ones used up.
};

// What an allocation was promised, or had to promise, when it was granted.
struct Terms {
  // It is larger than that share, and had to wait its turn. So the turn is its to keep.
  bool turn_of_leaf = false;
  bool turn_of_user = false;
  // It was let into room that is held for this app, and must be gone by then.
  AppId holder{};
  absl::Time gone_by = absl::InfiniteFuture();
  std::optional<absl::Time> moved;  // Up to then it has been billed to other leaves.
  NamedAmounts models;              // Of the GPUs that it got without naming a model.
  absl::Time protected_until = absl::InfinitePast();  // Its node may not stop it. It is not stored.
};

inline constexpr const char* kRefused = "could not start: ";  // How the complaint then begins.

// What its node has said of it.
struct NodeReport {
  Use use;
  int32_t signal = 0;
  std::string complaint;
};

struct AllocationFacts {
  bool runs_again() const { return IsLoss(reason) && !given_up; }
  bool has_failed() const { return IsFailure(reason) || given_up; }
  // As its node reports them.
  absl::Time really_started() const { return granted + absl::Nanoseconds(started_after); }
  absl::Time really_ended() const { return ended - absl::Nanoseconds(reported_after); }
  absl::Time billed_from() const {
    return terms.get() == nullptr
               ? really_started()
               : std::max(really_started(), terms.get()->moved.value_or(granted));
  }
  AllocationId id{};
  AppId app{};
  NodeId node{};
  uint32_t request = 0;  // Its ordinal.
  uint32_t attempt = 1;
  uint32_t failures = 0;
  int64_t index = 0;
  AllocationState state = AllocationState::kRunning;
  EndReason reason = EndReason::kNone;  // Known from kStopping on.
  bool given_up = false;                // It was lost, and may not be run again.
  bool timed_by_node = false;
  int32_t exit_code = 0;
  absl::Time granted;
  absl::Time ended;           // When the core learnt of it.
  int64_t started_after = 0;  // In nanoseconds, as is the next.
  int64_t reported_after = 0;
  // Positions in the app's event log, or 0.
  uint64_t grant_event = 0;
  uint64_t notice_event = 0;
  uint64_t end_event = 0;
  CopyOnWrite<HeavyResources> heavy;  // Its ports, devices and volumes.
  CopyOnWrite<Notice> notice;
  CopyOnWrite<Terms> terms;
  CopyOnWrite<NodeReport> report;
};

struct Allocation {
  bool under_notice() const {
    return facts.state == AllocationState::kRunning && facts.notice.get() != nullptr &&
           facts.notice.get()->in_force();
  }
  // Its room is already being freed.
  bool leaving() const { return facts.state == AllocationState::kStopping || under_notice(); }

  AllocationFacts facts;
  Request* request = nullptr;
  Node* node = nullptr;
  size_t node_place = 0;  // In Node::allocations, until it ends.
  // All that the app still remembers, by id.
  Allocation* older = nullptr;
  Allocation* newer = nullptr;
};

struct RequestProgress {
  int64_t next_index = 0;  // A position, if the request lists its indexes.
  int64_t finished = 0;
  int64_t failed = 0;
  int64_t preempted = 0;
  int64_t cancelled = 0;
};

// How often a request has preempted after being preempted itself, since demand last changed.
struct Comebacks {
  uint64_t demand_version = 0;
  int64_t losses_seen = 0;
  int count = 0;
};

struct Request {
  App* app = nullptr;
  // Its path through the index, so that no step has to wait for the one before to be loaded.
  // All are null once the app has retired.
  Ask* ask = nullptr;
  ShapeGroup* group = nullptr;
  Shape* shape = nullptr;
  Part* part = nullptr;
  Contender* contender = nullptr;
  Queue* leaf = nullptr;
  uint32_t ordinal = 0;
  bool progressed = false;  // Listed in Changes.
  bool gang = false;        // As its spec says.
  bool breaking = false;    // A gang whose members have all been told to stop.
  bool backs_off = false;   // A keep that fails. Nothing of it is pending for a while.
  // Written by the Ledger.
  int64_t running = 0;
  int64_t pending = 0;
  int64_t held = 0;     // Of the pending ones.
  int64_t leaving = 0;  // Of the running ones.

  RequestProgress progress;
  // By index, for those that were lost or are retried. They are granted before new ones.
  std::map<int64_t, Attempt> reruns;
  std::set<int64_t> skipped;  // Indexes that were cancelled before their turn.
  std::set<int64_t> blocked;  // Indexes that wait for those of another app.
  // The requests that have the earlier and the later indexes of the same array.
  Request* earlier = nullptr;
  Request* later = nullptr;
  RequestSpec spec;

  absl::Time asked;
  absl::Time waiting_since;
  std::optional<absl::Time> insists_until;  // While it takes only the nodes that it prefers.
  // For a gang that runs: the ids of its members lie between these.
  AllocationId first_member{};
  AllocationId last_member{};
  Comebacks comebacks;
  CopyOnWrite<Notice> last_preemption;  // It outlasts the allocation, for explanations.
  std::vector<Hold*> holds;             // Oldest first.
  int pauses = 0;                       // How often it has backed off, since it last did well.
  std::vector<std::string> refused_by;  // Names of nodes.
  uint64_t environment_id = 0;
};

enum class AppOutcome : uint8_t { kLive, kFinished, kFailed, kCancelled, kLeaseExpired };

struct AppFacts {
  AppId id{};
  AppOutcome outcome = AppOutcome::kLive;
  AppSettings settings;
  std::string queue;  // The path.
  bool in_created_queue = false;
  bool barred = false;  // Its user was shut out, so nothing more of it starts.
  uint64_t epoch = 0;
  std::string attach_key;
  absl::Time submitted;
  std::optional<absl::Time> started;
  std::optional<absl::Time> ended;
  uint64_t fingerprint = 0;  // Of its submission, to tell a retry from a reused key.
  StartRules start;
  std::string cancellation;  // "by ana", or "as app 3 failed".
};

// What other apps can wait for, beside the end of one index, which is that index.
inline constexpr int64_t kAtEnd = -1;
inline constexpr int64_t kAtEachIndex = -2;
inline constexpr int64_t kAtStart = -3;

struct Dependent {
  AppId app{};
  uint32_t position = 0;  // In its StartRules::after.
};

struct App {
  AppId id() const { return facts.id; }
  bool live() const { return facts.outcome == AppOutcome::kLive; }
  bool open() const { return facts.settings.lease.has_value(); }
  // It has ended and holds nothing, so it has left its queue.
  bool retired() const { return queue == nullptr; }

  Queue* queue = nullptr;
  bool blocked = false;                       // By its StartRules, so nothing of it is pending.
  Contender* contender = nullptr;             // Its user in that leaf, or the leaf itself.
  bool changed = false;                       // Listed in Changes::apps.
  bool has_news = false;                      // Listed in Changes::apps_with_news.
  absl::InlinedVector<Ask*, 2> waiting_asks;  // It has capacity for all `asks`.
  OrderKey key;                               // What those are ordered by.
  EventLog<Allocation> events;
  Allocation* oldest = nullptr;
  Allocation* newest = nullptr;
  absl::InlinedVector<Account*, 4> accounts;
  Totals totals;
  // Sums over its requests.
  int64_t finished = 0;
  int64_t failed = 0;
  int64_t preempted = 0;
  int64_t cancelled = 0;
  AppFacts facts;

  bool under_max_apps = false;
  bool counts_as_started = false;  // In its accounts.
  absl::Time lease_ends;
  std::vector<std::unique_ptr<Request>> requests;  // By ordinal.
  absl::flat_hash_map<std::string, Request*> requests_by_name;
  // Those that can have more left than is pending: they have a max_parallel, or may back off.
  std::vector<const Request*> capped;
  int64_t backing_off = 0;  // Of its requests.
  size_t bytes = 0;         // What it counts for in its user's load, environments aside.
  AllocationId last_failure{};
  std::multimap<int64_t, Dependent> dependents;  // By what they wait for.
  std::set<uint32_t> unmet;  // Positions in its StartRules::after, but for one by index.
  // By the id of the shape, the stay, and whether for drivers.
  std::map<std::tuple<uint64_t, absl::Duration, bool>, Ask> asks;
};

}  // namespace fairshare
