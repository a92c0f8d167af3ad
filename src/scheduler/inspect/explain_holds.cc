#include "scheduler/inspect/explain_holds.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "base/text.h"
#include "scheduler/holds/holds.h"
#include "scheduler/holds/precedence.h"
#include "scheduler/placement/room.h"
#include "scheduler/planning/hold_rules.h"
#include "scheduler/planning/preemption_rules.h"

namespace fairshare {

namespace {

constexpr size_t kMostNamed = 3;

std::string FewOf(std::vector<std::string> names) {
  const size_t more = names.size() - std::min(names.size(), kMostNamed);
  names.resize(names.size() - more);
  return absl::StrCat(absl::StrJoin(names, ", "),
                      more == 0 ? "" : absl::StrCat(" and ", more, " more"));
}

std::string NameOfApp(const App& app) {
  return absl::StrCat("app ", Number(app.id()), " (", app.facts.settings.name, ")");
}

std::string NodesOf(const Hold& hold) {
  std::vector<std::string> names;
  names.reserve(hold.sites.size());
  for (const Site& site : hold.sites) names.push_back(site.node->facts.spec.name);
  return FewOf(std::move(names));
}

std::string Until(const CoreView& view, absl::Time time) {
  return DurationText(absl::Ceil(std::max(time, view.now) - view.now, absl::Seconds(1)));
}

WaitReason OfPreemption(const CoreView& view, const Hold& hold) {
  absl::Time last = view.now;
  int64_t victims = 0;
  for (const AllocationId id : hold.victims) {
    const Allocation* const victim = view.allocations.Find(id);
    if (victim == nullptr || !victim->leaving()) continue;
    ++victims;
    last = std::max(last, victim->facts.notice.get()->deadline);
  }
  return {WaitCause::kPreempting,
          absl::StrCat("room for ", Counted(hold.count, "allocation"), " is being freed on ",
                       NodesOf(hold),
                       victims == 0 ? ""
                                    : absl::StrCat(": ", Counted(victims, "victim"),
                                                   " will be stopped within ", Until(view, last))),
          "nothing: it starts when that work has ended"};
}

WaitReason OfHold(const CoreView& view, const Hold& hold) {
  std::string text = hold.sites.empty() ? "what is freed under its max or limit is kept for it"
                                        : "room is held for it on " + NodesOf(hold);
  const auto short_site = std::ranges::find_if(
      hold.sites, [&](const Site& site) { return HoldOn(hold, *site.node)->ready < site.count; });
  if (short_site != hold.sites.end()) {
    const Node& node = *short_site->node;
    absl::StrAppend(&text, "; ", node.facts.spec.name, " waits for ",
                    WaitsOnText(node, *HoldOn(hold, node)));
  }
  WaitReason reason{.cause = WaitCause::kHolding, .remedy = "wait, or add nodes"};
  if (hold.certain) {
    absl::StrAppend(&text, "; by their time limits it starts within ", Until(view, hold.gap_ends));
  } else if (hold.gap_ends > view.now) {
    absl::StrAppend(&text, "; the time limits of that work run out in ", Until(view, hold.gap_ends),
                    ", and some of it has none");
  } else {
    absl::StrAppend(&text, "; the hold is given up in ", Until(view, LapseOf(hold)),
                    " if none of that work ends");
    reason.remedy = "wait, add nodes, or turn on preemption if that work is another queue's";
  }
  if (hold.gap_ends > view.now) reason.expected_start = hold.gap_ends;
  reason.text = std::move(text);
  return reason;
}

WaitReason OfRefusal(const CoreView& view, const Request& request, const Decision& decision) {
  const auto because = [](absl::string_view why, std::string remedy = "wait") {
    return WaitReason{WaitCause::kHolding, absl::StrCat("no room is held for it, as ", why),
                      std::move(remedy)};
  };
  const std::string who = NameOf(*request.contender);
  switch (decision.why) {
    case Refusal::kOff:
      return because("hold_after is off in " + request.leaf->path,
                     "turn that on, so that smaller work cannot keep passing it");
    case Refusal::kBehindOwn:
      return because("earlier work of " + who + " waits for the same nodes",
                     "wait, or raise the app's priority");
    case Refusal::kHasShare:
      return because(NameOf(*decision.about) + " already uses or holds its share");
    case Refusal::kRepaying:
      return because(
          absl::StrCat(who, " has had more than its due, and has ",
                       DurationText(absl::Ceil(absl::Hours(-OwedHours(request)), absl::Minutes(1))),
                       " of its share to repay"));
    case Refusal::kResting:
      return because("nodes were drained for " + who + " only lately, and it is not yet well owed");
    case Refusal::kTooSoon:
      return because("its hold_after has " + Until(view, decision.look_again) + " to go");
    case Refusal::kCapIsHeld:
      return because("what is freed under its max or limit is kept for other work");
    case Refusal::kNoNodes:
      if (request.leaf->lapses == 0)
        return because("the nodes that it could use are held for other work, or take none now");
      return because("the work in its way has no time limit and has outlasted an earlier hold",
                     "add nodes, let its queue preempt that work, or raise hold_limit");
    case Refusal::kTooMany:
      return because("the limit on the number of holds is reached");
    case Refusal::kNone:
    case Refusal::kNeedless:
      break;
  }
  return {};
}

// It asks the planner's own rules, for a request that has no hold.
void AddHoldOutlook(const CoreView& view, const Request& request,
                    std::vector<WaitReason>& reasons) {
  const PlanningView& planning = view.planner.view();
  int64_t work = 0;
  const auto admits = [&](const Contender& contender) {
    return IsWithin(*request.contender, contender);
  };
  const auto shadows = [](const ShapeGroup& group) { return !group.unholdable; };
  const std::vector<Place> line = Line(planning, {admits, shadows, request.group}, work);
  const auto place = std::ranges::find(line, request.group, &Place::group);
  const bool behind_own =
      (place != line.end() && place->behind_own) || FirstUnheld(*request.group) != &request;
  const Decision decision = DecideHold(planning, request, behind_own, nullptr, work);
  if (WaitReason reason = OfRefusal(view, request, decision); !reason.text.empty())
    reasons.push_back(std::move(reason));
  if (FindBar(*request.group, view.now)) return;
  const Outlook outlook = Forecast(planning, request, nullptr, work)
                              .Best({.displaces = Forecast::Scope::kAnybody, .only_certain = true});
  if (!outlook.possible || outlook.wait == absl::ZeroDuration()) return;
  reasons.push_back(
      {.cause = WaitCause::kInLine,
       .text = absl::StrCat("by the time limits of what runs, room for it comes free within ",
                            Until(view, view.now + outlook.wait),
                            ", and goes to whoever is first in line then"),
       .remedy = "wait",
       .expected_start = view.now + outlook.wait});
}

void AddHoldInTheWay(const CoreView& view, const Request& request,
                     std::vector<WaitReason>& reasons) {
  const Hold* const hold = FindHoldInTheWay(view, request, SIZE_MAX);
  if (hold == nullptr) return;
  const std::string text = "room that it could use is held for " + NameOfApp(*hold->request->app);
  if (hold->gap_ends <= view.now || hold->IsClosedTo(*request.group, view.now)) {
    reasons.push_back(
        {WaitCause::kHolding, text, "wait until that app has started, or its hold is given up"});
  } else {
    reasons.push_back(
        {WaitCause::kHolding,
         absl::StrCat(text, hold->certain ? ", which starts within " : ", which may start in ",
                      Until(view, hold->gap_ends)),
         "give it a time limit that ends before then"});
  }
}

void AddPreemptionOutlook(const CoreView& view, const Request& request,
                          std::vector<WaitReason>& reasons) {
  const absl::Time first = TriggerTimesOf(request, view.planner.demand_version()).first();
  if (first == absl::InfiniteFuture()) return;
  WaitReason& reason =
      reasons.emplace_back(WaitReason{.cause = WaitCause::kPreempting, .remedy = "wait"});
  int64_t work = 0;
  const PendingPreemptions pending(view.planner.view());
  if (!MayPreempt(view.nodes)) {
    reason.text = "nothing is preempted until the silent nodes are heard from, or lost";
  } else if (DecidePreemption(view.planner.view(), request, view.planner.demand_version(), pending,
                              std::max(first, view.now), work)
                 .action != Decision::kPreempt) {
    reason.text =
        "no set of victims would make room for it now: their queues would fall short, or they are "
        "not preemptible, too young, in their turn, likely to end by themselves, or of no lower "
        "priority";
    reason.remedy = "wait, ask for less, or raise the min of " + request.leaf->path;
  } else if (first > view.now) {
    reason.text = absl::StrCat("it may preempt in ", Until(view, first));
  } else {
    reason.text = "victims could be found for it, but other work is before it";
  }
}

}  // namespace

const Hold* FindHoldInTheWay(const CoreView& view, const Request& request, size_t most_nodes) {
  for (const auto& [id, hold] : view.holds.by_id()) {
    for (const Site& site : hold.sites) {
      if (most_nodes-- == 0) return nullptr;
      if (hold.request != &request && !hold.LetsIn(*request.group, view.now) &&
          NodeIndex::InPool(*site.node, *request.shape->pool) &&
          Room(*site.node, request.shape, request.leaf).Slots() > 0)
        return &hold;
    }
  }
  return nullptr;
}

std::string NameOf(const Contender& contender) {
  if (contender.promoted) return "the work that admins have put first";
  return contender.is_user() ? "user " + *contender.user : contender.queue->path;
}

std::string WaitsOnText(const Node& node, const NodeHold& on_node) {
  if (on_node.ready == on_node.count) return "room on other nodes";
  const Request& request = *on_node.hold->request;
  const Room room(node, request.shape, request.leaf);
  std::map<AppId, std::string> apps;
  int64_t count = 0;
  for (const Allocation* const allocation : node.allocations) {
    if (on_node.hold->preempts() ? !allocation->leaving()
                                 : !room.WouldGainBy(*allocation, on_node.count))
      continue;
    ++count;
    apps.try_emplace(allocation->facts.app, NameOfApp(*allocation->request->app));
  }
  if (count == 0) return "work that is being stopped";
  std::vector<std::string> names;
  names.reserve(apps.size());
  for (const auto& [id, name] : apps) names.push_back(name);
  return absl::StrCat(Counted(count, "allocation"), " of ", FewOf(std::move(names)));
}

std::string NoticeText(const Notice& notice) {
  if (notice.reason == EndReason::kDrained) return "as its node drains";
  constexpr std::array kWhy = {"", "which was below its min", "which was below its fair share",
                               "for its higher priority"};
  return absl::StrCat("for app ", Number(notice.claimant), " (", notice.claimant_name, ") in ",
                      notice.claimant_queue, ", ", kWhy[static_cast<size_t>(notice.trigger)]);
}

void ExplainHolds(const CoreView& view, const Request& request, std::vector<WaitReason>& reasons) {
  for (const Hold* const hold : absl::MakeConstSpan(request.holds).subspan(0, kMostNamed))
    reasons.push_back(hold->preempts() ? OfPreemption(view, *hold) : OfHold(view, *hold));
  if (request.holds.empty()) AddHoldOutlook(view, request, reasons);
  AddHoldInTheWay(view, request, reasons);
  if (std::ranges::none_of(request.holds, &Hold::preempts))
    AddPreemptionOutlook(view, request, reasons);
}

std::vector<std::pair<const Request*, WaitReason>> ExplainLosses(const CoreView& view,
                                                                 const App& app) {
  constexpr size_t kMostLosses = 10;
  std::vector<std::pair<const Request*, WaitReason>> losses;
  const auto add = [&](const Request& request, absl::string_view text, const Notice& notice) {
    const char* remedy = "raise the weight or min of its queue, or set preemptible: false";
    if (notice.trigger == Trigger::kPriority) remedy = "raise the app's priority";
    if (notice.reason == EndReason::kDrained) remedy = "undrain the node";
    if (losses.size() < kMostLosses)
      losses.emplace_back(
          &request,
          WaitReason{WaitCause::kPreempted, absl::StrCat(text, " ", NoticeText(notice)), remedy});
  };
  for (const Allocation* const allocation : AllocationsOf(app)) {
    if (!allocation->under_notice()) continue;
    const Notice& notice = *allocation->facts.notice.get();
    add(*allocation->request,
        absl::StrCat("allocation ", Number(allocation->facts.id), " on ",
                     allocation->node->facts.spec.name, " will be stopped in ",
                     Until(view, notice.deadline)),
        notice);
  }
  for (const std::unique_ptr<Request>& request : app.requests) {
    if (const Notice* const notice = request->last_preemption.get())
      add(*request,
          absl::StrCat("it has lost ", Counted(request->progress.preempted, "allocation"),
                       " to preemption, the last"),
          *notice);
  }
  return losses;
}

}  // namespace fairshare
