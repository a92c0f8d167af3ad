// The part of the Ledger that charges volumes, which count once however many hold them.
#include <algorithm>

#include "scheduler/accounting/accounts.h"
#include "scheduler/accounting/history.h"
#include "scheduler/accounting/ledger.h"
#include "scheduler/accounting/limits.h"

namespace fairshare {

void Ledger::ChargeVolumes(const Allocation& allocation, int64_t holders) {
  const Request& request = *allocation.request;
  if (allocation.facts.heavy.get() == nullptr || request.shape->volumes.empty()) return;
  const auto charge = [&](Totals& totals) {
    for (const auto& [name, volume] : allocation.facts.heavy.get()->volumes) {
      const auto held = volume_holders_.try_emplace({&totals, allocation.node, name}).first;
      const bool is_first = held->second == 0;
      held->second += holders;
      if (is_first || held->second == 0) totals.AddVolume(volume.bytes * holders);
      if (held->second == 0) volume_holders_.erase(held);
    }
  };
  App& app = *request.app;
  charge(app.totals);
  for (Account* const account : app.accounts) {
    if (!IsChargedTo(request, *account)) continue;
    charge(account->totals);
    if (holders < 0) Unbar(*account, nullptr);
  }
  RekeyApp(app);
  for (Contender* at = app.contender; at != nullptr; at = at->parent) {
    if (holders < 0 && at->max_kinds.Has(kDisk)) Reopen(*at->queue);
    if (at->has_history) NotePastUsage(*at->queue);
    const int64_t before = at->totals.usage()[kDisk];
    charge(at->totals);
    at->unsettled[kDisk] -=
        static_cast<double>(at->totals.usage()[kDisk] - before) * since_settled_;
    Rekey(*at);
  }
}

bool Ledger::AllowsVolumes(const ShapeGroup& group, absl::Span<const Site> sites) const {
  const Shape& shape = *group.shape;
  if (shape.volumes.empty()) return true;
  const auto allows = [&](const Totals& totals, KindSet bounded, const Quantities& max) {
    Quantities more;
    for (const Site& site : sites) {
      for (const std::string& name : shape.volumes) {
        if (!volume_holders_.contains({&totals, site.node, name}))
          more[kDisk] += site.node->capacity.heavy()->volumes.at(name).bytes;
      }
    }
    return !KindAbove(max, bounded & more.Kinds(), totals.usage() + shape.total + more);
  };
  for (const Queue* queue = group.leaf; queue != nullptr; queue = queue->parent) {
    if (!allows(queue->totals, queue->max_kinds, queue->max)) return false;
  }
  return std::ranges::all_of(group.limits, [&](const Account* account) {
    return account->holder == Holder::kDrivers ||
           allows(account->totals, account->quota->kinds, account->quota->max);
  });
}

}  // namespace fairshare
