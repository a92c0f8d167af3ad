#include "scheduler/commands/user_checks.h"

#include <set>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/commands/request_checks.h"

namespace fairshare {
namespace {

namespace ration = limits::of_user;

template <typename... Words>
absl::Status OverRation(const AppSettings& app, const Words&... words) {
  return Exhausted("user ", Quoted(app.user), " would pass the limit for one user of ", words...);
}

absl::Status CheckSelectors(const NodeIndex& index, const AppSettings& app, const UserLoad& load,
                            const std::set<Selector>& added) {
  if (added.empty()) return absl::OkStatus();
  if (load.selectors.size() + added.size() > ration::kSelectors)
    return OverRation(app, ration::kSelectors, " different selectors");
  size_t matches = 0;
  for (const auto& [selector, uses] : load.selectors) {
    if (const auto pool = index.pools().find(selector); pool != index.pools().end())
      matches += pool->second.nodes;
  }
  for (const Selector& selector : added) {
    matches += index.CountMatching(selector);
    if (matches > ration::kSelectorMatches)
      return OverRation(app, ration::kSelectorMatches, " nodes matched by their selectors");
  }
  return absl::OkStatus();
}

// What some requests would add to a user's load.
struct Addition {
  void Add(const RequestSpec& request, const Quantities& amounts) {
    ++requests;
    bytes += BytesOf(request);
    if (!load.kind_sets.contains(amounts.Kinds())) kind_sets.insert(amounts.Kinds());
    for (const Selector* const selector : {&request.selector, &request.placement.prefer}) {
      if (!selector->empty() && !load.selectors.contains(*selector)) selectors.insert(*selector);
    }
    if (request.command == nullptr) return;
    const Environment& environment = request.command->environment;
    const auto shared = load.environments.find(environment);
    if ((shared == load.environments.end() || shared->second.live_uses == 0) &&
        environments.insert(environment).second)
      bytes += environment.Bytes();
  }

  const UserLoad& load;
  size_t requests = 0;
  size_t bytes = 0;
  std::set<KindSet> kind_sets;
  std::set<Selector> selectors;
  absl::flat_hash_set<Environment> environments;
};

}  // namespace

absl::Status CheckUserMayAddApp(const Tables& tables, const AppSettings& app, const Queue& leaf) {
  if (tables.loads.Of(app.user).apps >= ration::kLiveApps)
    return OverRation(app, ration::kLiveApps, " live apps; an array counts as one");
  if (leaf.origin == QueueOrigin::kCreated && leaf.apps == 0 &&
      tables.tree.CreatedBy(app.user) >= ration::kCreatedQueues)
    return OverRation(app, ration::kCreatedQueues, " queues created by routing");
  return absl::OkStatus();
}

absl::Status CheckUserMayAsk(const Tables& tables, const NodeIndex& index,
                             const AppSettings& settings, const App* app,
                             const std::vector<RequestSpec>& requests) {
  const UserLoad& load = tables.loads.Of(settings.user);
  Addition added{.load = load, .bytes = app == nullptr ? BytesOf(settings) : 0};
  auto demand = load.demand;
  for (const RequestSpec& request : requests) {
    const Request* const known = FindRequest(app, request.name);
    const Quantities amounts = tables.kinds.ToQuantities(request.resources).value();
    const int64_t more = request.number - (known == nullptr ? 0 : known->spec.number);
    for (const Kind kind : more > 0 ? amounts.Kinds() : KindSet()) {
      demand[kind] += __int128_t{amounts[kind]} * more;
      if (demand[kind] > ration::kDemandUnits)
        return OverRation(settings, tables.kinds.Text(kind, ration::kDemandUnits), " ",
                          tables.kinds.name(kind), " asked for in all");
    }
    if (known == nullptr) added.Add(request, amounts);
  }
  if (added.requests == 0 && app != nullptr) return absl::OkStatus();
  if (load.requests + added.requests > ration::kRequests)
    return OverRation(settings, ration::kRequests, " requests in live apps");
  if (load.bytes + added.bytes > ration::kBytes)
    return OverRation(settings, ration::kBytes >> 20,
                      " MiB of commands, environments and labels; an array has them only once");
  if (load.kind_sets.size() + added.kind_sets.size() > ration::kKindSets)
    return OverRation(settings, ration::kKindSets, " different combinations of resource kinds");
  return CheckSelectors(index, settings, load, added.selectors);
}

}  // namespace fairshare
