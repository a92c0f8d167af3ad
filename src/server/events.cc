#include "server/events.h"

#include <map>
#include <tuple>

#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "api/specs.h"
#include "api/to_proto.h"
#include "base/text.h"

namespace fairshare {
namespace {

struct Loss {
  const Allocation* first = nullptr;
  int64_t count = 0;
  NamedAmounts resources;
};

std::string LossCause(const Allocation& allocation) {
  switch (allocation.facts.reason) {
    case EndReason::kNodeLost:
      return "with a lost node";
    case EndReason::kNodeRebooted:
      return "to a reboot";
    case EndReason::kDrained:
      return "to a drain";
    case EndReason::kGangBroken:
      return "with another member of the gang";
    case EndReason::kNotStarted:
      return absl::StrCat(
          "that node ", allocation.node->facts.spec.name, " did not start",
          allocation.facts.report.get() == nullptr
              ? ""
              : absl::StrCat(
                    ": ", absl::StripPrefix(allocation.facts.report.get()->complaint, kRefused)));
    case EndReason::kRequeued:
      return "that were put back in line";
    default:
      return "that the node no longer had";
  }
}

v1::Event EventOfLoss(const CoreView& view, const Loss& loss) {
  v1::Allocation first;
  Describe(view, *loss.first, first);
  const bool preempted = first.end_reason() == v1::END_REASON_PREEMPTED;
  v1::Event event =
      EventOf(*loss.first->request->app,
              preempted ? v1::EVENT_TYPE_APP_PREEMPTED : v1::EVENT_TYPE_APP_INTERRUPTED,
              absl::StrCat("lost ", Counted(loss.count, "allocation"), " (",
                           view.kinds.Format(loss.resources), ") ",
                           preempted ? first.notice().text() : LossCause(*loss.first),
                           first.given_up() ? ", and may not run that again" : ""));
  event.set_node(first.node());
  event.set_allocations(loss.count);
  CopyMap(loss.resources, *event.mutable_resources());
  if (preempted) *event.mutable_notice() = first.notice();
  return event;
}

}  // namespace

v1::Event PlainEvent(v1::EventType type, std::string text) {
  v1::Event event;
  event.set_type(type);
  event.set_text(std::move(text));
  return event;
}

v1::Event RefusalEvent(v1::EventType type, absl::string_view what, const absl::Status& refusal) {
  constexpr size_t kMostBytes = 1000;
  const std::string why =
      absl::StrReplaceAll(refusal.message().substr(0, kMostBytes), {{"\n", "; "}});
  // Printable escapes what is left of a character that was cut.
  return PlainEvent(type, absl::StrCat(what, ": ", Printable(why)));
}

v1::Event EventOf(const App& app, v1::EventType type, absl::string_view rest) {
  const AppSettings& settings = app.facts.settings;
  v1::Event event =
      PlainEvent(type, absl::StrCat("app ", Number(app.id()), " (", settings.name, ") ", rest));
  event.set_app_id(Number(app.id()));
  event.set_app(settings.name);
  event.set_user(settings.user);
  event.set_queue(app.facts.queue);
  return event;
}

v1::Event EventOfNode(const std::string& node, v1::EventType type, absl::string_view rest) {
  v1::Event event = PlainEvent(type, absl::StrCat("node ", node, " ", rest));
  event.set_node(node);
  return event;
}

v1::Event EventOfQueue(const std::string& path, v1::EventType type, absl::string_view rest) {
  v1::Event event = PlainEvent(type, absl::StrCat("queue ", path, rest));
  event.set_queue(path);
  return event;
}

void AddLosses(const CoreView& view, std::vector<v1::Event>& events) {
  std::map<std::tuple<AppId, EndReason, AppId>, Loss> losses;
  for (const AllocationFacts& facts : view.changes.allocations) {
    if (facts.state != AllocationState::kEnded || !IsLoss(facts.reason)) continue;
    const Notice* const notice =
        facts.reason == EndReason::kPreempted ? facts.notice.get() : nullptr;
    Loss& loss = losses[{facts.app, facts.reason, notice == nullptr ? AppId{} : notice->claimant}];
    const Allocation& allocation = *view.allocations.Find(facts.id);
    if (loss.count++ == 0) loss.first = &allocation;
    for (const auto& [kind, amount] : allocation.request->spec.resources)
      loss.resources[kind] += amount;
  }
  for (const auto& [key, loss] : losses) events.push_back(EventOfLoss(view, loss));
}

std::vector<v1::Event> ReloadEvents(const std::vector<ConfigChange>& changes) {
  constexpr size_t kMostNamed = 1000;
  std::vector<v1::Event> events = {
      PlainEvent(v1::EVENT_TYPE_CONFIG_RELOADED,
                 "the queue file was reloaded: " + Counted(std::ssize(changes), "change"))};
  for (const auto& [type, queue, line] : absl::MakeSpan(changes).subspan(0, kMostNamed)) {
    if (type == ConfigChange::Type::kQueueAdded) {
      events.push_back(
          EventOfQueue(queue, v1::EVENT_TYPE_QUEUE_CREATED, " was added to the queue file"));
    } else if (type == ConfigChange::Type::kQueueRemoved) {
      events.push_back(
          EventOfQueue(queue, v1::EVENT_TYPE_QUEUE_REMOVED, " was taken out of the queue file"));
    } else if (type == ConfigChange::Type::kQueueChanged) {
      events.push_back(
          EventOfQueue(queue, v1::EVENT_TYPE_QUEUE_CHANGED, line.substr(queue.size())));
    }
  }
  return events;
}

}  // namespace fairshare
