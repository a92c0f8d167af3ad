// The part of the Ledger that charges what depends on the node: the model of GPUs that were asked
// for without one, and volumes, which count once however many hold them.
#include <algorithm>

#include "scheduler/accounting/accounts.h"
#include "scheduler/accounting/history.h"
#include "scheduler/accounting/ledger.h"

namespace fairshare {

void Ledger::ChargeByNode(const Allocation& allocation, int64_t sign) {
  const Request& request = *allocation.request;
  const HeavyResources* const heavy = allocation.facts.heavy.get();
  const Terms* const terms = allocation.facts.terms.get();
  const bool has_models = terms != nullptr && !terms->models.empty();
  if (heavy == nullptr || (request.shape->volumes.empty() && !has_models)) return;
  const Quantities models = has_models ? kinds_.ToQuantities(terms->models).value() : Quantities();
  KindSet kinds = models.Kinds();
  if (!request.shape->volumes.empty()) kinds.Add(kDisk);
  const auto charge = [&](Totals& totals) {
    for (const Kind kind : models.Kinds()) totals.AddByNode(kind, models[kind] * sign);
    for (const auto& [name, volume] : heavy->volumes) {
      const auto held = volume_holders_.try_emplace({&totals, allocation.node, name}).first;
      const bool is_first = held->second == 0;
      held->second += sign;
      if (is_first || held->second == 0) totals.AddByNode(kDisk, volume.bytes * sign);
      if (held->second == 0) volume_holders_.erase(held);
    }
  };
  App& app = *request.app;
  charge(app.totals);
  for (Account* const account : app.accounts) {
    if (!IsChargedTo(request, *account)) continue;
    charge(account->totals);
    if (sign < 0) Unbar(*account, nullptr);
  }
  RekeyApp(app);
  for (Contender* at = app.contender; at != nullptr; at = at->parent) {
    if (sign < 0 && !(at->max_kinds & kinds).empty()) Reopen(*at->queue);
    if (at->has_history) NotePastUsage(*at->queue);
    const Quantities before = at->totals.usage();
    charge(at->totals);
    for (const Kind kind : kinds)
      at->unsettled[kind] -=
          static_cast<double>(at->totals.usage()[kind] - before[kind]) * since_settled_;
    Rekey(*at);
  }
}

fairshare::Bar Ledger::FindChargeBar(const ShapeGroup& group, absl::Span<const Site> sites) const {
  const Shape& shape = *group.shape;
  // On a node with several models, it may get any.
  Quantities models;
  for (const Site& site : sites) {
    for (const Kind kind : shape.model.empty() ? site.node->models : KindSet())
      models[kind] +=
          std::min(shape.amounts[kGpu] * site.count, site.node->capacity.quantities()[kind]);
  }
  if (shape.volumes.empty() && models == Quantities()) return {};
  const auto kind_above = [&](const Totals& totals, KindSet bounded, const Quantities& max) {
    Quantities more = models;
    for (const Site& site : sites) {
      for (const std::string& name : shape.volumes) {
        if (!volume_holders_.contains({&totals, site.node, name}))
          more[kDisk] += site.node->capacity.heavy()->volumes.at(name).bytes;
      }
    }
    return KindAbove(max, bounded & more.Kinds(), totals.usage() + shape.total + more);
  };
  for (const Queue* queue = group.leaf; queue != nullptr; queue = queue->parent) {
    if (const auto kind = kind_above(queue->totals, queue->max_kinds, queue->max))
      return {queue, nullptr, kind};
  }
  for (Account* const account : group.limits) {
    if (account->holder == Holder::kDrivers) continue;
    if (const auto kind = kind_above(account->totals, account->quota->kinds, account->quota->max))
      return {account->queue, account, kind};
  }
  return {};
}

}  // namespace fairshare
