// The part of the Ledger that charges volumes, which count once however many hold them.
#include <algorithm>

#include "scheduler/tree/accounts.h"
#include "scheduler/tree/history.h"
#include "scheduler/tree/ledger.h"

namespace fairshare {

void Ledger::ChargeVolumes(const Allocation& allocation, int64_t holders) {
  const Request& request = *allocation.request;
  if (request.shape->volumes.empty() || allocation.facts.heavy.get() == nullptr) return;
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
  for (Queue* queue = app.queue; queue != nullptr; queue = queue->parent) {
    if (holders < 0 && queue->max_kinds.Has(kDisk)) Reopen(*queue);
    if (HasHistory(*queue)) NotePastUsage(*queue);
    charge(queue->totals);
    RekeyQueue(*queue);
  }
}

bool Ledger::AllowsVolumes(const ShapeGroup& group, absl::Span<const Site> sites) {
  const Shape& shape = *group.shape;
  const auto passes = [&](const Totals& totals, KindSet bounded, const Quantities& max) {
    if (!bounded.Has(kDisk)) return false;
    int64_t more = 0;
    for (const Site& site : sites) {
      for (const std::string& name : shape.volumes) {
        if (!volume_holders_.contains({&totals, site.node, name}))
          more += site.node->capacity.heavy()->volumes.at(name).bytes;
      }
    }
    return more > 0 && totals.usage()[kDisk] + shape.total[kDisk] + more > max[kDisk];
  };
  bool refused = std::ranges::any_of(group.limits, [&](const Account* account) {
    return account->holder != Holder::kDrivers &&
           passes(account->totals, account->quota->kinds, account->quota->max);
  });
  for (const Queue* queue = group.part->queue; queue != nullptr; queue = queue->parent)
    refused = refused || passes(queue->totals, queue->max_kinds, queue->max);
  volume_refused_ |= refused;
  return !refused;
}

}  // namespace fairshare
