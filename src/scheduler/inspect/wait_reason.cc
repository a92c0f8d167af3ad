#include "scheduler/inspect/wait_reason.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "base/text.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/accounting/pending.h"
#include "scheduler/execution/gates.h"
#include "scheduler/inspect/absences.h"
#include "scheduler/inspect/explain_holds.h"
#include "scheduler/placement/misfit.h"

namespace fairshare {
namespace {

class Reasons {
 public:
  Reasons(const CoreView& view, const Request& request, size_t most_away)
      : view_(view), request_(request), shape_(*request.shape), most_away_(most_away) {}

  // What can never change by waiting comes first.
  WaitReason Find() const {
    const Selector& selector = shape_.pool->selector;
    const std::string nodes =
        selector.empty() ? "no node" : "no node with " + SelectorText(selector);
    if (request_.insists_until && !FindBar(*request_.group, view_.now)) {
      return {WaitCause::kPreferring,
              absl::StrCat("it waits up to ", DurationText(*request_.insists_until - view_.now),
                           " more for room on a node with ",
                           SelectorText(request_.spec.placement.prefer)),
              "wait, or submit with a shorter prefer_for"};
    }
    if (!FindLastingBar(*request_.group)) {
      if (std::optional<WaitReason> away = FindNodesAway(view_, request_, most_away_)) return *away;
    }
    if (shape_.pool->by_capacity.empty()) {
      if (view_.nodes.draining() > 0)
        return {WaitCause::kNoMatchingNode, nodes + " is in service", "add such a node"};
      return {WaitCause::kNoMatchingNode, nodes + " is in the cluster",
              selector.empty() ? "add a node" : "add such a node, or submit with another selector"};
    }
    const std::string needs = NeedsText(view_, request_);
    const std::string which = shape_.members == 1
                                  ? nodes
                                  : "no set of nodes" + nodes.substr(std::string("no node").size());
    if (!shape_.possible) {
      return {WaitCause::kTooLarge, absl::StrCat(which, " could hold ", needs, ", even when empty"),
              SizeRemedy()};
    }
    if (!request_.group->placeable) {
      return {
          WaitCause::kTooLarge,
          absl::StrCat(which, " could hold ", needs, " beside what is reserved for other queues"),
          "ask for less, or move the app to such a queue"};
    }
    if (const Bar bar = FindSizeBar(*request_.leaf, shape_.amounts))
      return TooLargeFor(WaitCause::kMaxAllocation, bar, "max_allocation",
                         bar.queue->max_allocation, bar.queue->settings.max_allocation);
    if (const Bar bar = FindLastingBar(*request_.group)) {
      if (bar.account != nullptr) return OfLimit(bar, /*ever=*/true);
      return TooLargeFor(WaitCause::kAboveMax, bar, "max", bar.queue->max, bar.queue->settings.max);
    }
    // Its own hold does not count against it.
    Bar bar =
        request_.held > 0 ? FindLimitBar(*request_.group) : FindBar(*request_.group, view_.now);
    if (!bar) bar = FindMaxBar(*request_.leaf, shape_, MaxCheck::kDespiteHolds);
    if (bar) return bar.account != nullptr ? OfLimit(bar, /*ever=*/false) : OfMax(bar);
    if (Node* const node = FindObjector(view_, request_)) {
      if (const Booking* const booking =
              FindBooking(*node, *request_.leaf, view_.now + request_.group->stay))
        return OfBooking(view_, request_, *node, *booking);
      bar = view_.ledger.FindChargeBar(*request_.group, {{node, 1}});
      return bar.account != nullptr ? OfLimit(bar, /*ever=*/false) : OfMax(bar);
    }
    if (view_.nodes.CountIn(NodeState::kReady) == 0)
      return {WaitCause::kNoRoom, "every node is unreachable", "bring the nodes back"};
    // A list asks this for every app, so it must not grow with the gang that room is held for.
    constexpr size_t kMostHeldNodes = 16;
    const bool held = FindHoldInTheWay(view_, request_, kMostHeldNodes) != nullptr;
    return {WaitCause::kNoRoom,
            absl::StrCat(which, " has ", needs, " free", held ? ", apart from held room" : ""),
            "wait for other work to end, ask for less, or add nodes"};
  }

 private:
  std::string Amount(Kind kind, int64_t units) const { return view_.kinds.Text(kind, units); }
  std::string Needs(Kind kind, bool in_all = true) const {
    return absl::StrCat("needs ", Amount(kind, in_all ? shape_.total[kind] : shape_.amounts[kind]),
                        " ", view_.kinds.name(kind));
  }
  const char* SizeRemedy() const {
    if (shape_.ports > 0 || !shape_.volumes.empty() || !shape_.same_label.empty())
      return "ask for less, or add nodes that have those ports, volumes or labels";
    return shape_.members == 1 ? "ask for less in each allocation, or add a larger node"
                               : "ask for a smaller gang, or add nodes";
  }
  int64_t Wanted(Kind kind) const {
    return shape_.total[view_.kinds.models().Has(kind) ? kGpu : kind];
  }
  std::string At(int line) const { return absl::StrCat(" (", view_.tree.Source(line), ")"); }

  WaitReason TooLargeFor(WaitCause cause, const Bar& bar, absl::string_view key,
                         const Quantities& max, const Bound& bound) const {
    const Kind kind = bar.kind.value_or(kCpu);
    return {cause,
            absl::StrCat(Needs(kind, cause == WaitCause::kAboveMax), ", but the ", key, " of ",
                         bar.queue->path, " is ", Amount(kind, max[kind]), At(bound.line.number)),
            absl::StrCat("ask for less, move the app, or raise that ", key),
            bar.queue,
            bound.line.number,
            bar.kind,
            0,
            max[kind]};
  }

  WaitReason OfMax(const Bar& bar) const {
    const Queue* const queue = bar.queue;
    const Kind kind = bar.kind.value_or(kCpu);
    const int64_t held = queue->totals.usage()[kind];
    const int line = queue->settings.max.line.number;
    const int64_t kept = queue->held[kind] - request_.held * shape_.amounts[kind];
    return {WaitCause::kAtMax,
            absl::StrCat(queue->path, " holds ", Amount(kind, held), " of its max of ",
                         Amount(kind, queue->max[kind]), " ", view_.kinds.name(kind), At(line),
                         kept > 0 ? absl::StrCat(", and ", Amount(kind, kept),
                                                 " are kept for other requests")
                                  : ""),
            absl::StrCat("wait for work in ", queue->path,
                         " to end, move the app, or raise that max to ",
                         Amount(kind, held + kept + Wanted(kind))),
            queue,
            line,
            kind,
            held,
            queue->max[kind]};
  }

  static std::pair<WaitCause, std::string> CauseAndSubject(const Account& account) {
    switch (account.holder) {
      case Holder::kUser:
        return {WaitCause::kUserLimit, "user " + account.name};
      case Holder::kGroup:
        return {WaitCause::kGroupLimit, "group " + account.name};
      case Holder::kApp:
        return {WaitCause::kMaxPerApp, "the app"};
      case Holder::kDrivers:
        return {WaitCause::kDriverShare, "the set of drivers"};
      case Holder::kEveryone:
        break;
    }
    return {WaitCause::kMaxApps, "the queue"};
  }

  WaitReason OfLimit(const Bar& bar, bool ever) const {
    const Account& account = *bar.account;
    const Quota& quota = *account.quota;
    const auto [cause, subject] = CauseAndSubject(account);
    const std::string where = absl::StrCat(" allowed in ", account.queue->path, At(quota.line));
    WaitReason reason{.cause = cause, .queue = account.queue, .line = quota.line, .kind = bar.kind};
    if (!bar.kind) {
      reason.held = account.started_apps;
      reason.allowed = *quota.max_apps;
      reason.text = absl::StrCat(subject, " runs ", reason.held, " of the ",
                                 Counted(reason.allowed, "app"), where);
      reason.remedy = absl::StrCat(reason.held > 0 ? "wait for one of them to end, or " : "",
                                   "raise that max_apps to ", reason.held + 1);
      return reason;
    }
    const Kind kind = *bar.kind;
    reason.held = account.totals.usage()[kind];
    reason.allowed = quota.max[kind];
    const std::string allowed =
        absl::StrCat(Amount(kind, reason.allowed), " ", view_.kinds.name(kind), where);

    reason.text =
        ever ? absl::StrCat(Needs(kind), ", but ", subject, " has only ", allowed)
             : absl::StrCat(subject, " holds ", Amount(kind, reason.held), " of the ", allowed);
    if (!ever && shape_.kinds.Has(kind) && !FindLimitBar(*request_.group))
      reason.text += ", and the rest is kept for another request";
    reason.remedy =
        absl::StrCat(ever ? "ask for less" : "wait for some of that work to end",
                     ", or raise that limit to allow ", Amount(kind, reason.held + Wanted(kind)));
    return reason;
  }

  const CoreView& view_;
  const Request& request_;
  const Shape& shape_;
  size_t most_away_;
};

WaitReason WhyBlocked(const CoreView& view, const App& app) {
  const StartRules& rules = app.facts.start;
  if (rules.held != HeldBy::kNobody) {
    return {WaitCause::kHeld,
            rules.held == HeldBy::kAdmin ? "an admin has put it on hold" : "it is on hold",
            absl::StrCat(rules.held == HeldBy::kAdmin ? "ask an admin to " : "",
                         "run `fairshare release ", Number(app.id()), "`")};
  }
  if (app.unmet.empty()) {
    const absl::Time begin = rules.begin.value_or(view.now);
    return {.cause = WaitCause::kBegin,
            .text = "it begins in " + DurationText(absl::Ceil(begin - view.now, absl::Seconds(1))),
            .remedy =
                absl::StrCat("wait, or run `fairshare update ", Number(app.id()), " --begin now`"),
            .expected_start = begin};
  }
  const Dependency& first = rules.after[*app.unmet.begin()];
  return {
      WaitCause::kDependency,
      absl::StrCat(
          "it waits for ", AwaitedText(view.apps, first),
          app.unmet.size() > 1 ? absl::StrCat(", and for ", app.unmet.size() - 1, " more") : ""),
      absl::StrCat("wait; `fairshare explain ", Number(first.app), "` says how that is doing")};
}

}  // namespace

std::string NeedsText(const CoreView& view, const Request& request) {
  const Shape& shape = *request.shape;
  std::string text = view.kinds.Format(request.spec.resources);
  if (shape.members > 1) text = absl::StrCat(shape.members, " x ", text);
  std::vector<std::string> extras;
  if (shape.ports > 0) extras.push_back(Counted(shape.ports, "port"));
  for (const std::string& volume : shape.volumes) extras.push_back("volume " + volume);
  if (!shape.same_label.empty()) extras.push_back("one value of " + shape.same_label);
  return extras.empty() ? text : absl::StrCat(text, " with ", absl::StrJoin(extras, " and "));
}

WaitReason WhyWaiting(const CoreView& view, const Request& request, size_t most_away) {
  if (request.pending > 0) return Reasons(view, request, most_away).Find();
  if (LeftOf(request, request.running) == 0) return {};
  if (request.app->blocked) return WhyBlocked(view, *request.app);
  if (LeftOf(request, request.running) == std::ssize(request.blocked)) {
    const Dependency& array =
        *std::ranges::find_if(request.app->facts.start.after, &Dependency::by_index);
    return {
        WaitCause::kDependency, "each index waits for " + AwaitedText(view.apps, array),
        absl::StrCat("wait; `fairshare explain ", Number(array.app), "` says how that is doing")};
  }
  if (request.backs_off) {
    return {WaitCause::kBackingOff,
            "its commands fail soon after they start, so it pauses before the next",
            "see why with `fairshare logs`"};
  }
  return {WaitCause::kMaxParallel,
          absl::StrCat("it runs the ", request.spec.array.max_parallel,
                       " that its max_parallel allows"),
          "wait for some of them to end"};
}

WaitReason WhyWaiting(const CoreView& view, const App& app) {
  if (app.blocked && app.live()) return WhyBlocked(view, app);
  if (app.waiting_asks.empty()) {
    const auto left = std::ranges::find_if(
        app.capped, [](const Request* request) { return LeftOf(*request, request->running) > 0; });
    return left == app.capped.end() ? WaitReason() : WhyWaiting(view, **left);
  }
  const Ask* const oldest = std::ranges::min(
      app.waiting_asks, {}, [](const Ask* ask) { return ask->waiting.back()->ordinal; });
  return WhyWaiting(view, *oldest->waiting.back());
}

}  // namespace fairshare
