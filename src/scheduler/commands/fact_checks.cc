#include "scheduler/commands/fact_checks.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/text.h"
#include "scheduler/accounting/pending.h"
#include "scheduler/commands/checks.h"

namespace fairshare {
namespace {

// No count is ever this high, and those of all requests can be added up.
constexpr int64_t kHighestCount = int64_t{1} << 48;
constexpr uint64_t kHighestPosition = limits::kTotalUnits;

// False for NaN too.
template <typename Value>
bool InRange(Value value, std::type_identity_t<Value> least, std::type_identity_t<Value> most) {
  return value >= least && value <= most;
}

bool AreAmounts(const NamedAmounts& amounts) {
  return std::ranges::all_of(amounts, [](const auto& entry) {
    return InRange(entry.second, 0, static_cast<double>(limits::kTotalUnits));
  });
}

bool Rises(const std::vector<std::string>& names) {
  return std::ranges::adjacent_find(names, std::greater_equal()) == names.end();
}

bool IsSound(const Selector& selector) {
  return std::ranges::all_of(selector, [](const auto& term) { return Rises(term.second); });
}

bool IsSound(const NodeFacts& node) {
  return AreAmounts(node.spec.capacity) && CheckName("", node.spec.name).ok() &&
         std::ranges::all_of(node.spec.reserved,
                             [](const auto& entry) { return AreAmounts(entry.second); });
}

bool IsSound(const AppFacts& app) {
  return app.outcome <= AppOutcome::kLeaseExpired && CheckWeight(app.settings.weight).ok() &&
         InRange(app.settings.priority, -limits::kPriority, limits::kPriority) &&
         (app.queue == "root" || app.queue.starts_with("root.")) &&
         Printable(app.queue) == app.queue;
}

bool IsSound(const RequestFacts& request) {
  const RequestSpec& spec = request.spec;
  const RequestProgress& progress = request.progress;
  const std::vector<int64_t>& indexes = spec.array.indexes;
  for (const int64_t count : {progress.next_index, progress.finished, progress.failed,
                              progress.preempted, progress.cancelled}) {
    if (!InRange(count, 0, kHighestCount)) return false;
  }
  const int64_t most = spec.placement.gang ? limits::kGangSize : limits::kAllocationsPerRequest;
  return InRange(spec.number, 0, most) && AreAmounts(spec.resources) &&
         std::ranges::any_of(spec.resources, [](const auto& entry) { return entry.second > 0; }) &&
         InRange(spec.placement.ports, 0, limits::kHighestPort) && spec.array.max_parallel >= 0 &&
         request.last_event <= kHighestPosition && Rises(spec.placement.volumes) &&
         IsSound(spec.selector) && IsSound(spec.placement.prefer) &&
         (!spec.placement.gang || (spec.array.max_parallel == 0 && indexes.empty())) &&
         (indexes.empty() ||
          (spec.mode == RequestMode::kCount && progress.next_index <= std::ssize(indexes)));
}

bool IsSound(const HeavyResources& heavy) {
  return std::ranges::all_of(
             heavy.devices,
             [](const auto& device) { return InRange(device.second, 1, kWholeDevice); }) &&
         std::ranges::all_of(heavy.volumes, [](const auto& volume) {
           return InRange(volume.second.bytes, 0, limits::kTotalUnits - 1);
         });
}

bool IsSound(const AllocationFacts& allocation) {
  uint64_t latest = std::max(allocation.grant_event, allocation.notice_event);
  if (const Notice* const notice = allocation.notice.get()) {
    if (notice->trigger > Trigger::kPriority ||
        (notice->reason != EndReason::kPreempted && notice->reason != EndReason::kDrained))
      return false;
    if (std::ranges::count(notice->events, 0) > 0) return false;
    for (const uint64_t event : notice->events) latest = std::max(latest, event);
  }
  // Its app's events are forgotten up to its end, and none after that may point at it.
  const bool ended = allocation.state == AllocationState::kEnded;
  return InRange(ended ? allocation.end_event : latest, latest, kHighestPosition) &&
         allocation.reason <= EndReason::kRequeued && allocation.started_after >= 0 &&
         allocation.reported_after >= 0 && allocation.index >= 0 &&
         (allocation.heavy.get() == nullptr || IsSound(*allocation.heavy.get()));
}

template <typename Item, typename Id>
absl::Status CheckNumbered(absl::string_view what, const std::vector<Item>& items, Id last) {
  if (Number(last) > kHighestPosition) return DamagedFact(what, Number(last), "cannot be the last");
  Id before{};
  for (const Item& item : items) {
    if (item.id <= std::exchange(before, item.id) || item.id > last)
      return DamagedFact(what, Number(item.id),
                         "has an id that was not given out, or is used twice");
    if (!IsSound(item)) return DamagedFact(what, Number(item.id), "has a value that cannot be");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status DamagedFact(absl::string_view what, uint64_t id, absl::string_view how) {
  return absl::DataLossError(absl::StrCat("the store is damaged: ", what, " ", id, " ", how));
}

absl::Status CheckFacts(const Facts& facts) {
  RETURN_IF_ERROR(CheckNumbered("node", facts.nodes, facts.last_node));
  RETURN_IF_ERROR(CheckNumbered("app", facts.apps, facts.last_app));
  RETURN_IF_ERROR(CheckNumbered("allocation", facts.allocations, facts.last_allocation));
  absl::flat_hash_set<absl::string_view> names;
  for (const NodeFacts& node : facts.nodes) {
    if (!names.insert(node.spec.name).second)
      return DamagedFact("node", Number(node.id), "has the name of another");
  }
  for (const RequestFacts& request : facts.requests) {
    if (!IsSound(request))
      return DamagedFact("a request of app", Number(request.app), "has a value that cannot be");
  }
  for (const LagFacts& lag : facts.lags) {
    constexpr double kMostOwed = 1e30;
    if (!std::ranges::all_of(
            lag.owed, [](const auto& owed) { return InRange(owed.second, -kMostOwed, kMostOwed); }))
      return absl::DataLossError("the store is damaged: what is owed to " + Quoted(lag.name));
  }
  for (const auto& [path, past] : facts.pasts) {
    if (!InRange(past.share, 0, static_cast<double>(limits::kTotalUnits)))
      return absl::DataLossError("the store is damaged: the past usage of " + Quoted(path));
  }
  return absl::OkStatus();
}

absl::Status CheckRunning(const AllocationFacts& allocation, const Request& request,
                          const Node& node) {
  const uint64_t id = Number(allocation.id);
  if (node.facts.lost) return DamagedFact("allocation", id, "runs on a lost node");
  if (allocation.reason == EndReason::kLeaseExpired && request.app->live())
    return DamagedFact("allocation", id, "is being stopped for a lease that has not run out");
  if (request.first_member != AllocationId{} &&
      std::cmp_greater_equal(id - Number(request.first_member), limits::kGangSize))
    return DamagedFact("allocation", id, "was not granted with the rest of its gang");
  static const HeavyResources kNone;
  const HeavyResources& held = allocation.heavy.get() != nullptr ? *allocation.heavy.get() : kNone;
  if (!std::ranges::equal(held.volumes, request.spec.placement.volumes, {},
                          [](const auto& volume) -> const std::string& { return volume.first; }))
    return DamagedFact("allocation", id, "has other volumes than it asked for");
  return absl::OkStatus();
}

absl::Status CheckIndexesLeft(const Request& request, int64_t running) {
  const std::vector<int64_t>& listed = request.spec.array.indexes;
  const int64_t left = std::ssize(listed) - request.progress.next_index -
                       std::ssize(request.skipped) + std::ssize(request.reruns) +
                       std::ssize(request.blocked);
  if (listed.empty() || LeftOf(request, running) <= left) return absl::OkStatus();
  return DamagedFact("a request of app", Number(request.app->id()), "has more to run than indexes");
}

}  // namespace fairshare
