#include "scheduler/inspect/explain_claims.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/duration.h"
#include "base/text.h"
#include "scheduler/contention/claims.h"
#include "scheduler/contention/holds.h"
#include "scheduler/contention/precedence.h"
#include "scheduler/contention/preemption.h"
#include "scheduler/lifecycle/allocations.h"
#include "scheduler/placement/room.h"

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

std::string NodesOf(const Claim& claim) {
  std::vector<std::string> names;
  names.reserve(claim.sites.size());
  for (const Site& site : claim.sites) names.push_back(site.node->facts.spec.name);
  return FewOf(std::move(names));
}

std::string Until(const State& state, absl::Time time) {
  return DurationText(absl::Ceil(std::max(time, state.now) - state.now, absl::Seconds(1)));
}

WaitReason OfSeizure(const State& state, const Claim& claim) {
  absl::Time last = state.now;
  int64_t victims = 0;
  for (const AllocationId id : claim.victims) {
    const Allocation* const victim = state.allocations.Find(id);
    if (victim == nullptr || !victim->leaving()) continue;
    ++victims;
    last = std::max(last, victim->facts.notice.get()->deadline);
  }
  return {WaitCause::kPreempting,
          absl::StrCat("room for ", Counted(claim.count, "allocation"), " is being freed on ",
                       NodesOf(claim),
                       victims == 0 ? ""
                                    : absl::StrCat(": ", Counted(victims, "victim"),
                                                   " will be stopped within ", Until(state, last))),
          "nothing: it starts when that work has ended"};
}

WaitReason OfHold(const State& state, const Claim& claim) {
  std::string text = claim.sites.empty() ? "what is freed under the max is kept for it"
                                         : "room is held for it on " + NodesOf(claim);
  const auto short_site = std::ranges::find_if(
      claim.sites, [&](const Site& site) { return HoldOf(claim, *site.node)->ready < site.count; });
  if (short_site != claim.sites.end()) {
    const Node& node = *short_site->node;
    absl::StrAppend(&text, "; ", node.facts.spec.name, " waits for ",
                    WaitsOnText(node, *HoldOf(claim, node)));
  }
  if (claim.starts_by != absl::InfiniteFuture())
    return {WaitCause::kHolding,
            absl::StrCat(text, "; by their time limits it starts within ",
                         Until(state, claim.starts_by)),
            "wait, or add nodes"};
  return {WaitCause::kHolding,
          absl::StrCat(text, "; the hold is given up in ", Until(state, LapseOf(claim)),
                       " if none of that work ends"),
          "wait, add nodes, or turn on preemption if that work is another queue's"};
}

void AddHoldInTheWay(const State& state, const Request& request, std::vector<WaitReason>& reasons) {
  if (!IsHeldFrom(state, request, SIZE_MAX)) return;
  const Claim* const lead = state.claims.lead;
  const std::string text = "room that it could use is held for " + NameOf(*lead->request->app);
  if (lead->starts_by == absl::InfiniteFuture()) {
    reasons.push_back(
        {WaitCause::kHolding, text, "wait until that app has started, or its hold is given up"});
  } else {
    reasons.push_back({WaitCause::kHolding,
                       absl::StrCat(text, ", which starts within ", Until(state, lead->starts_by)),
                       "give it a time limit that ends before then"});
  }
}

void AddPreemptionOutlook(const State& state, const Request& request,
                          std::vector<WaitReason>& reasons) {
  const absl::Time first = TriggerTimesOf(state, request).first();
  if (first == absl::InfiniteFuture()) return;
  WaitReason& reason =
      reasons.emplace_back(WaitReason{.cause = WaitCause::kPreempting, .remedy = "wait"});
  if (first > state.now) {
    reason.text = absl::StrCat("it may preempt in ", Until(state, first));
  } else if (!MayPreempt(state)) {
    reason.text = "nothing is preempted until the silent nodes are heard from, or lost";
  } else {
    reason.text =
        "it may preempt, but no set of victims would make room: their queues would fall short, or "
        "they are not preemptible, too young or of no lower priority";
    reason.remedy = "wait, ask for less, or raise the min of " + request.leaf->path;
  }
}

}  // namespace

bool IsHeldFrom(const State& state, const Request& request, size_t most_nodes) {
  const Claim* const lead = state.claims.lead;
  if (lead == nullptr || lead->request == &request) return false;
  return std::ranges::any_of(absl::MakeConstSpan(lead->sites).subspan(0, most_nodes),
                             [&](const Site& site) {
                               return NodeIndex::InPool(*site.node, *request.shape->pool) &&
                                      Room(*site.node, request.shape, request.leaf).Slots() > 0;
                             });
}

std::string WaitsOnText(const Node& node, const Hold& hold) {
  if (hold.ready == hold.count) return "room on other nodes";
  const Request& request = *hold.claim->request;
  const Room room(node, request.shape, request.leaf);
  std::map<AppId, std::string> apps;
  int64_t count = 0;
  for (const Allocation* const allocation : node.allocations) {
    if (hold.claim->seizes() ? !allocation->leaving() : !room.WouldGainBy(*allocation, hold.count))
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

void ExplainClaims(const State& state, const Request& request, std::vector<WaitReason>& reasons) {
  for (const Claim* const claim : absl::MakeConstSpan(request.claims).subspan(0, kMostNamed))
    reasons.push_back(claim->seizes() ? OfSeizure(state, *claim) : OfHold(state, *claim));
  if (request.claims.empty() && request.group->unholdable && request.leaf->lapses > 0 &&
      IsBelowShare(request)) {
    reasons.push_back({WaitCause::kHolding,
                       "no room is held for it, as the work in its way has no time limit and has "
                       "outlasted an earlier hold",
                       "add nodes, let its queue preempt that work, or raise hold_limit"});
  }
  AddHoldInTheWay(state, request, reasons);
  if (std::ranges::none_of(request.claims, &Claim::seizes))
    AddPreemptionOutlook(state, request, reasons);
}

std::vector<std::pair<const Request*, WaitReason>> ExplainLosses(const State& state,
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
                     Until(state, notice.deadline)),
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
