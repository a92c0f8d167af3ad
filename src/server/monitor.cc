#include "server/monitor.h"

#include <algorithm>
#include <ranges>

#include "absl/time/clock.h"
#include "api/specs.h"
#include "api/to_proto.h"
#include "base/duration.h"
#include "base/text.h"
#include "base/version.h"
#include "scheduler/inspect/causes.h"
#include "server/events.h"
#include "server/run_on_loop.h"
#include "store/records.h"

namespace fairshare {
namespace {

// Each step has a later time than the last, so what has this one's time happened in it.
bool IsOfThisStep(const CoreView& view, std::optional<absl::Time> time) { return time == view.now; }

void AddEnding(const CoreView& view, const App& app, std::vector<v1::Event>& events) {
  const AppOutcome outcome = app.facts.outcome;
  if (outcome == AppOutcome::kFinished) {
    events.push_back(EventOf(app, v1::EVENT_TYPE_APP_FINISHED, "finished"));
  } else if (outcome == AppOutcome::kFailed) {
    events.push_back(EventOf(app, v1::EVENT_TYPE_APP_FAILED, "failed: " + WhyEnded(view, app)));
  } else if (outcome == AppOutcome::kLeaseExpired) {
    events.push_back(EventOf(app, v1::EVENT_TYPE_APP_FAILED, "failed, as its lease ran out"));
  } else if (app.facts.cancellation.starts_with("as ")) {
    events.push_back(
        EventOf(app, v1::EVENT_TYPE_APP_CANCELLED, "was cancelled " + app.facts.cancellation));
  }
}

v1::Event WithCapacity(const CoreView& view, const Node& node, v1::EventType type,
                       absl::string_view verb) {
  const NodeSpec& spec = node.facts.spec;
  v1::Event event =
      EventOfNode(spec.name, type, absl::StrCat(verb, " with ", view.kinds.Format(spec.capacity)));
  CopyMap(spec.capacity, *event.mutable_resources());
  return event;
}

}  // namespace

class Monitor::News final : public Delivery {
 public:
  explicit News(Monitor& monitor) : monitor_(monitor) {}

  void Send() override {
    monitor_.meters_.CountAllocations(granted, preempted);
    for (const absl::Duration wait : waits) monitor_.meters_.TimeWait(wait);
    for (const auto& [id, event] : events) monitor_.meters_.CountEvent(event.type());
    if (!events.empty()) monitor_.feed_.Publish(std::move(events));
  }
  void Fail(const absl::Status& /*status*/) override {}

  std::vector<NumberedEvent> events;
  std::vector<absl::Duration> waits;
  int64_t granted = 0;
  int64_t preempted = 0;

 private:
  Monitor& monitor_;
};

void Monitor::Note(v1::Event event, const std::string& actor) {
  event.set_actor(actor);
  noted_.push_back(std::move(event));
}

void Monitor::NoteAndWait(Inbox& inbox, const std::vector<v1::Event>& events,
                          const std::string& actor) {
  RunOnLoop(inbox, [&](Scheduler& /*scheduler*/) {
    for (const v1::Event& event : events) Note(event, actor);
    return absl::OkStatus();
  }).IgnoreError();
}

void Monitor::Begin(const CoreView& view) {
  last_queue_id_ = 0;
  for (const auto& queue : view.tree.queues()) last_queue_id_ = std::max(last_queue_id_, queue->id);
  node_states_.clear();
  for (const auto& [id, node] : view.nodes.by_id()) {
    if (node->state != NodeState::kLost) node_states_[id] = StateOf(*node);
  }
  feed_.Restart();
  start_ = PlainEvent(v1::EVENT_TYPE_DAEMON_STARTED,
                      absl::StrCat("fairshare ", Version(), " has started with ",
                                   Counted(std::ssize(node_states_), "node"), " and ",
                                   Counted(static_cast<int64_t>(view.apps.live()), "live app")));
}

// Routing adds its queues at the end of the list.
void Monitor::AddQueues(const CoreView& view, std::vector<v1::Event>& events) {
  for (const std::string& path : view.changes.forgotten.queues)
    events.push_back(EventOfQueue(path, v1::EVENT_TYPE_QUEUE_REMOVED, " has gone, as it is empty"));
  const auto& queues = view.tree.queues();
  auto at = queues.end();
  while (at != queues.begin() && at[-1]->id > last_queue_id_) --at;
  for (; at != queues.end(); ++at) {
    const Queue& queue = **at;
    last_queue_id_ = std::max(last_queue_id_, queue.id);
    if (queue.origin == QueueOrigin::kCreated)
      events.push_back(
          EventOfQueue(queue.path, v1::EVENT_TYPE_QUEUE_CREATED, " was created by routing"));
  }
}

void Monitor::AddNode(const CoreView& view, const Node& node, std::vector<v1::Event>& events) {
  const v1::NodeState now = StateOf(node);
  const auto known = node_states_.try_emplace(node.id(), v1::NODE_STATE_LOST).first;
  const v1::NodeState before = std::exchange(known->second, now);
  if (now == v1::NODE_STATE_LOST) node_states_.erase(known);
  if (now == before) return;
  const auto add = [&](v1::EventType type, absl::string_view rest) {
    events.push_back(EventOfNode(node.facts.spec.name, type, rest));
  };
  const bool joined = before == v1::NODE_STATE_LOST;
  if (joined) events.push_back(WithCapacity(view, node, v1::EVENT_TYPE_NODE_JOINED, "joined"));
  const bool was_draining = before == v1::NODE_STATE_DRAINING || before == v1::NODE_STATE_DRAINED;
  if (node.draining && !was_draining && !node.facts.spec.fault.empty())
    add(v1::EVENT_TYPE_NODE_DRAINING, "drains, as it reports a fault: " + node.facts.spec.fault);
  if (now == v1::NODE_STATE_DRAINED) add(v1::EVENT_TYPE_NODE_DRAINED, "is drained");
  if (now == v1::NODE_STATE_UNREACHABLE) add(v1::EVENT_TYPE_NODE_UNREACHABLE, "is unreachable");
  if (now == v1::NODE_STATE_READY && !joined) add(v1::EVENT_TYPE_NODE_READY, "takes work again");
  if (now == v1::NODE_STATE_LOST && !node.facts.removed) add(v1::EVENT_TYPE_NODE_LOST, "is lost");
}

void Monitor::AddNodes(const CoreView& view, std::vector<v1::Event>& events) {
  for (const Node* const node : view.changes.nodes) {
    // Its facts change only when it registers or is lost, or by an admin's hand.
    if (node->state != NodeState::kLost && node_states_.contains(node->id()) &&
        std::ranges::count(noted_, node->facts.spec.name, &v1::Event::node) == 0)
      events.push_back(WithCapacity(view, *node, v1::EVENT_TYPE_NODE_CHANGED, "registered anew"));
    AddNode(view, *node, events);
  }
  for (const Node* const node : view.changes.nodes_heard_or_missed) AddNode(view, *node, events);
  for (const auto& [node, user] : view.changes.avoided) {
    const absl::Duration pause =
        node->troubles.at(user).avoided_until.value_or(view.now) - view.now;
    events.push_back(EventOfNode(node->facts.spec.name, v1::EVENT_TYPE_NODE_AVOIDED,
                                 absl::StrCat("keeps failing the commands of ", user,
                                              ", which go elsewhere for ", DurationText(pause))));
    events.back().set_user(user);
  }
  if (view.nodes.draining() == 0) return;
  for (const AllocationFacts& facts : view.changes.allocations) {
    if (facts.state != AllocationState::kEnded) continue;
    if (const Node& node = *view.nodes.Find(facts.node); node.draining) AddNode(view, node, events);
  }
}

void Monitor::Push(const CoreView& view, Outbox& outbox) {
  News news(*this);
  std::vector<v1::Event> events;
  if (start_) events.push_back(*std::exchange(start_, std::nullopt));
  AddQueues(view, events);
  for (const App* const app : view.changes.apps) {
    if (IsOfThisStep(view, app->facts.submitted))
      events.push_back(
          EventOf(*app, v1::EVENT_TYPE_APP_SUBMITTED,
                  absl::StrCat("of ", app->facts.settings.user, " entered ", app->facts.queue)));
  }
  events.insert(events.end(), noted_.begin(), noted_.end());

  AddNodes(view, events);
  noted_.clear();

  bool any_lost = false;
  for (const AllocationFacts& facts : view.changes.allocations) {
    const bool ended = facts.state == AllocationState::kEnded;
    any_lost |= ended && IsLoss(facts.reason);
    if (ended && facts.reason == EndReason::kPreempted) ++news.preempted;
    if (facts.state == AllocationState::kRunning && facts.notice.get() == nullptr &&
        IsOfThisStep(view, facts.granted))
      ++news.granted;
  }
  if (any_lost) AddLosses(view, events);
  for (const App* const app : view.changes.apps) {
    if (IsOfThisStep(view, app->facts.started)) {
      const absl::Duration wait = news.waits.emplace_back(view.now - app->facts.submitted);
      events.push_back(EventOf(*app, v1::EVENT_TYPE_APP_STARTED,
                               wait < absl::Milliseconds(1)
                                   ? "started at once"
                                   : "started after " + DurationText(wait)));
    }
    if (IsOfThisStep(view, app->facts.ended)) AddEnding(view, *app, events);
  }
  if (events.empty() && news.granted == 0) return;
  for (v1::Event& event : events) {
    event.set_time(UnixSeconds(view.now));
    last_event_id_ = std::max<uint64_t>(last_event_id_ + 1, absl::ToUnixMicros(view.now));
    // Anybody can cause rejections, at no cost of their own.
    if (event.type() != v1::EVENT_TYPE_APP_REJECTED)
      AppendPut(unrecorded_, {RecordKind::kEvent, last_event_id_}, event);
    news.events.emplace_back(last_event_id_, std::move(event));
  }
  // Ahead of the answers, so that a caller who has one finds its events.
  outbox.insert(outbox.begin(), std::make_shared<News>(std::move(news)));
}

}  // namespace fairshare
