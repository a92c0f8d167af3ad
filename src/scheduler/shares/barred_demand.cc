#include "scheduler/shares/barred_demand.h"

#include <algorithm>
#include <cmath>

namespace fairshare {
namespace {

int64_t RunnableCount(const ShapeGroup& group) {
  return group.running + (group.viable ? group.pending : 0);
}

double CappedCount(const ShapeGroup& group) {
  auto count = static_cast<double>(std::min(RunnableCount(group), group.most_allowed));
  for (const Account* const account : group.limits) {
    if (!group.unstarted || !account->quota->max_apps) continue;
    const auto places = static_cast<double>(*account->quota->max_apps - account->started_apps);
    count *=
        std::clamp(places / static_cast<double>(account->apps - account->started_apps), 0.0, 1.0);
  }
  return count;
}

}  // namespace

const RealQuantities& BarredDemand::AllowedPart(const Account& account) {
  const auto [at, is_new] = allowed_parts_.try_emplace(account.id);
  RealQuantities& part = at->second;
  if (!is_new) return part;
  RealQuantities wanted{};
  for (const auto& [id, group] : account.limited) {
    for (const Kind kind : group->shape->kinds)
      wanted[kind] += CappedCount(*group) * static_cast<double>(group->shape->amounts[kind]);
  }
  for (const Kind kind : account.quota->kinds) {
    const auto max = static_cast<double>(account.quota->max[kind]);
    part[kind] = wanted[kind] > max ? max / wanted[kind] : 1;
  }
  return part;
}

Quantities BarredDemand::Of(const Demand& demand) {
  Quantities barred;
  for (const auto& [id, group] : demand.limited_groups) {
    double allowed = 1;
    for (const Account* const account : group->limits) {
      for (const Kind kind : demand.kinds & account->quota->kinds)
        allowed = std::min(allowed, AllowedPart(*account)[kind]);
    }
    const double count = allowed * CappedCount(*group);
    for (const Kind kind : demand.kinds) {
      const int64_t each = group->shape->amounts[kind];
      barred[kind] += each * RunnableCount(*group) -
                      static_cast<int64_t>(std::ceil(count * static_cast<double>(each)));
    }
  }
  return barred;
}

}  // namespace fairshare
