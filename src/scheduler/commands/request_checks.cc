#include "scheduler/commands/request_checks.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "base/duration.h"
#include "base/output_pattern.h"
#include "base/status.h"
#include "base/text.h"
#include "scheduler/accounting/request_rules.h"
#include "scheduler/commands/checks.h"
#include "scheduler/commands/defaults.h"
#include "scheduler/placement/misfit.h"
#include "scheduler/placement/shape_table.h"

namespace fairshare {
namespace {

// Whatever a restatement gives besides the number must be what the request already has.
absl::StatusOr<RequestSpec> CheckedRestatement(RequestSpec given, const RequestSpec& known,
                                               const KindTable& kinds) {
  FillKinds(kinds, known.resources, given.resources);
  if (given.requeue == Requeue::kIfStopped) given.requeue = known.requeue;
  if (given.selector.empty()) given.selector = known.selector;
  if (given.command == nullptr) given.command = known.command;
  if (!given.time_limit) given.time_limit = known.time_limit;
  if (given.placement == Placement()) given.placement = known.placement;
  if (given.array.max_parallel == 0) given.array.max_parallel = known.array.max_parallel;
  if (given.array.retries == 0) given.array.retries = known.array.retries;
  if (given.array.indexes.empty()) given.array.indexes = known.array.indexes;
  given.array.continues = known.array.continues;
  given.running_on.clear();
  ASSIGN_OR_RETURN(given, CheckedRequest(std::move(given), kinds));
  const bool same_command = given.command == known.command ||
                            (known.command != nullptr && *given.command == *known.command);
  if (given.mode != known.mode) return Invalid("it cannot change between count and keep");
  if (known.placement.gang && given.number != known.number && given.number != 0)
    return Invalid("the size of a gang can change only to 0");
  if (given.resources != known.resources || given.placement != known.placement ||
      given.array.retries != known.array.retries || given.array.indexes != known.array.indexes ||
      given.selector != known.selector || !same_command || (given.driver && !known.driver) ||
      given.requeue != known.requeue) {
    return Invalid(
        "only its number, time limit and max_parallel can change; use a new name for other "
        "resources, another ",
        "selector, placement or command");
  }
  return given;
}

// Work that was let in for its short time limit cannot have that raised at the holder's cost.
absl::Status CheckDelaysNoHold(const Tables& tables, const Request& request, absl::Duration limit) {
  if (!request.spec.time_limit) return absl::OkStatus();
  const absl::Duration grace = request.group->stay - *request.spec.time_limit;
  for (const Allocation* const allocation : tables.allocations.Of(request)) {
    const absl::Time granted = allocation->facts.granted;
    const Booking* const booking =
        FindBooking(*allocation->node, *request.leaf, granted + limit + grace);
    if (booking != nullptr && granted + request.group->stay <= booking->from)
      return WrongState("allocation ", Number(allocation->facts.id), " would run into the booking ",
                        Quoted(booking->name), ", so it must end within ",
                        DurationText(booking->from - granted - grace), " of its start");
    const Terms* const terms = allocation->facts.terms.get();
    const App* const holder = terms == nullptr ? nullptr : tables.apps.Find(terms->holder);
    if (holder == nullptr || holder->totals.pending() == 0) continue;
    const absl::Duration allowed = terms->gone_by - allocation->facts.granted;
    if (limit + grace <= allowed) continue;
    return WrongState("allocation ", Number(allocation->facts.id),
                      " runs in room that is held for app ", Number(holder->id()),
                      ", so it must end within ", DurationText(allowed), " of its start");
  }
  return absl::OkStatus();
}

absl::StatusOr<RequestSpec> CheckedAsRunning(const Tables& tables, RequestSpec request) {
  ASSIGN_OR_RETURN(const Node* const node, tables.nodes.Require(request.running_on));
  if (node->state == NodeState::kLost)
    return WrongState("node ", Quoted(request.running_on), " is lost");
  if (request.number != 1 || request.mode != RequestMode::kCount ||
      request.placement != Placement())
    return Invalid("what already runs must have a count of 1, and no placement");
  return request;
}

// A ceiling that was lowered later does not keep a request from being restated as it is.
absl::StatusOr<RequestSpec> CheckedIn(const Tables& tables, const NodeIndex& index,
                                      const Queue& leaf, RequestSpec request, const Request* known,
                                      bool by_admin) {
  if (known == nullptr) {
    request.array.continues.clear();
    RETURN_IF_ERROR(CheckAndSort(request.selector));
    FillDefaults(tables.kinds, index, leaf, request);
    if (const Command* const command = request.command.get()) {
      for (const std::string* const file : {&command->output, &command->error})
        RETURN_IF_ERROR(CheckOutputPattern(*file, request.number > 1 && !command->first_only));
    }
  }
  if (known == nullptr && request.placement.gang && request.number == 0)
    return Invalid("a gang needs at least 1 member");
  ASSIGN_OR_RETURN(request, known == nullptr ? CheckedRequest(std::move(request), tables.kinds)
                                             : CheckedRestatement(std::move(request), known->spec,
                                                                  tables.kinds));
  if (!request.running_on.empty()) return CheckedAsRunning(tables, std::move(request));
  if (known != nullptr && request.number != known->spec.number &&
      std::ranges::any_of(known->app->facts.start.after, &Dependency::by_index))
    return Invalid("it waits index by index, so its count cannot change");
  if (known == nullptr)
    RETURN_IF_ERROR(
        CheckSize(leaf, tables.kinds.ToQuantities(request.resources).value(), tables.kinds));
  if (known == nullptr || (request.time_limit != known->spec.time_limit && !by_admin))
    RETURN_IF_ERROR(CheckTimeLimit(leaf, request));
  if (known != nullptr && request.time_limit > known->spec.time_limit)
    RETURN_IF_ERROR(CheckDelaysNoHold(tables, *known, *request.time_limit));
  return request;
}

// Each selector keeps an index of its nodes.
absl::Status CheckNewSelectors(const NodeIndex& index, const std::set<Selector>& selectors) {
  size_t matches = index.memberships();
  for (const Selector& selector : selectors) {
    matches += index.CountMatching(selector);
    if (matches > limits::kSelectorMatches)
      return Exhausted(
          "the different selectors of live requests would match more than the limit of ",
          limits::kSelectorMatches, " nodes in all");
  }
  return absl::OkStatus();
}

}  // namespace

Request* FindRequest(const App* app, const std::string& name) {
  if (app == nullptr) return nullptr;
  const auto found = app->requests_by_name.find(name);
  return found == app->requests_by_name.end() ? nullptr : found->second;
}

// Puts each request into its checked form. `app` is null for a new app.
absl::Status CheckRequests(const Tables& tables, const Ledger& ledger, const NodeIndex& index,
                           const Queue& leaf, const App* app, std::vector<RequestSpec>& requests,
                           bool by_admin) {
  size_t total = app == nullptr ? 0 : app->requests.size();
  absl::flat_hash_set<std::string> names;
  std::set<KindSet> new_kind_sets;
  std::set<Selector> new_selectors;
  WideTotal demand(tables.tree.root().totals.demand());
  for (RequestSpec& request : requests) {
    const Request* const known = FindRequest(app, request.name);
    if (known == nullptr && ++total > limits::kRequestsPerApp) return TooManyRequests();
    if (!names.insert(request.name).second)
      return Invalid("request ", Quoted(request.name), " is given twice");
    absl::StatusOr<RequestSpec> checked = CheckedIn(tables, index, leaf, request, known, by_admin);
    if (!checked.ok()) return Within("request " + Quoted(request.name), checked.status());
    request = *std::move(checked);
    const Quantities amounts = tables.kinds.ToQuantities(request.resources).value();
    demand.Add(amounts,
               std::max<int64_t>(0, request.number - (known == nullptr ? 0 : known->spec.number)));
    if (!ledger.kind_sets().contains(amounts.Kinds())) new_kind_sets.insert(amounts.Kinds());
    if (!index.pools().contains(request.selector)) new_selectors.insert(request.selector);
    if (request.placement.prefer.empty()) continue;
    if (Selector preferred = PreferredSelector(request); !index.pools().contains(preferred))
      new_selectors.insert(std::move(preferred));
  }
  RETURN_IF_ERROR(CheckNewSelectors(index, new_selectors));
  if (ledger.kind_sets().size() + new_kind_sets.size() > limits::kKindSets)
    return Exhausted("live requests would pass the limit of ", limits::kKindSets,
                     " different combinations of resource kinds");
  return demand.Check("the total demand", tables.kinds);
}

}  // namespace fairshare
