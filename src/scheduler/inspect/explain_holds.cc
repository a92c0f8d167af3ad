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
#include "scheduler/planning/hold_plan.h"
#include "scheduler/planning/preemption.h"

namespace fairshare {

namespace {

constexpr size_t kMostNamed = 3;

std::string FewOf(std::vector<std::string> names) {
  const size_t more = names.size() - std::min(names.size(), kMostNamed);
  names.resize(names.size() - more);
  return absl::StrCat(absl::StrJoin(names, ", "),
                      more == 0 ? "" : absl::StrCat(" and ", more, " more"));
}

std::string NameOf(const App& app) {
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
  std::string text = hold.sites.empty() ? "what is freed under the max is kept for it"
                                        : "room is held for it on " + NodesOf(hold);
  const auto short_site = std::ranges::find_if(
      hold.sites, [&](const Site& site) { return HoldOn(hold, *site.node)->ready < site.count; });
  if (short_site != hold.sites.end()) {
    const Node& node = *short_site->node;
    absl::StrAppend(&text, "; ", node.facts.spec.name, " waits for ",
                    WaitsOnText(node, *HoldOn(hold, node)));
  }
  if (hold.starts_by != absl::InfiniteFuture())
    return {
        WaitCause::kHolding,
        absl::StrCat(text, "; by their time limits it starts within ", Until(view, hold.starts_by)),
        "wait, or add nodes"};
  return {WaitCause::kHolding,
          absl::StrCat(text, "; the hold is given up in ", Until(view, LapseOf(hold)),
                       " if none of that work ends"),
          "wait, add nodes, or turn on preemption if that work is another queue's"};
}

void AddHoldInTheWay(const CoreView& view, const Request& request,
                     std::vector<WaitReason>& reasons) {
  if (!IsHeldFrom(view, request, SIZE_MAX)) return;
  const Hold* const lead = view.holds.lead();
  const std::string text = "room that it could use is held for " + NameOf(*lead->request->app);
  if (lead->starts_by == absl::InfiniteFuture()) {
    reasons.push_back(
        {WaitCause::kHolding, text, "wait until that app has started, or its hold is given up"});
  } else {
    reasons.push_back({WaitCause::kHolding,
                       absl::StrCat(text, ", which starts within ", Until(view, lead->starts_by)),
                       "give it a time limit that ends before then"});
  }
}

void AddPreemptionOutlook(const CoreView& view, const Request& request,
                          std::vector<WaitReason>& reasons) {
  const absl::Time first = TriggerTimesOf(view.planner.pacing(), request).first();
  if (first == absl::InfiniteFuture()) return;
  WaitReason& reason =
      reasons.emplace_back(WaitReason{.cause = WaitCause::kPreempting, .remedy = "wait"});
  if (first > view.now) {
    reason.text = absl::StrCat("it may preempt in ", Until(view, first));
  } else if (!MayPreempt(view.nodes)) {
    reason.text = "nothing is preempted until the silent nodes are heard from, or lost";
  } else {
    reason.text =
        "it may preempt, but no set of victims would make room: their queues would fall short, or "
        "they are not preemptible, too young or of no lower priority";
    reason.remedy = "wait, ask for less, or raise the min of " + request.leaf->path;
  }
}

}  // namespace

bool IsHeldFrom(const CoreView& view, const Request& request, size_t most_nodes) {
  const Hold* const lead = view.holds.lead();
  if (lead == nullptr || lead->request == &request) return false;
  return std::ranges::any_of(absl::MakeConstSpan(lead->sites).subspan(0, most_nodes),
                             [&](const Site& site) {
                               return NodeIndex::InPool(*site.node, *request.shape->pool) &&
                                      Room(*site.node, request.shape, request.leaf).Slots() > 0;
                             });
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
    apps.try_emplace(allocation->facts.app, NameOf(*allocation->request->app));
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
  if (request.holds.empty() && request.group->unholdable && request.leaf->lapses > 0 &&
      IsBelowShare(request)) {
    reasons.push_back({WaitCause::kHolding,
                       "no room is held for it, as the work in its way has no time limit and has "
                       "outlasted an earlier hold",
                       "add nodes, let its queue preempt that work, or raise hold_limit"});
  }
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
