#include "scheduler/commands/defaults.h"

#include <algorithm>
#include <cmath>

namespace fairshare {
namespace {

constexpr int64_t kCore = 1000;
constexpr int64_t kMebibyte = int64_t{1} << 20;
constexpr double kBytesPerCore = 0x1p31;
constexpr double kBytesPerGpu = 0x1p33;
constexpr double kLeastBytes = 0x1p28;

double Real(int64_t units) { return static_cast<double>(units); }

// It never takes a larger part of a node than it asks for in GPUs or CPUs, so the defaults leave as
// many commands room there as there would be without them.
void FillForCommand(const Quantities* node, const Queue& leaf, Quantities& amounts) {
  const auto part = [&](Kind kind) {
    return amounts[kind] == 0 ? 0 : Real(amounts[kind]) / Real((*node)[kind]);
  };
  const auto within_bounds = [&](Kind kind, double wanted) {
    if (node != nullptr) wanted = std::min(wanted, Real((*node)[kind]));
    if (leaf.max_allocation_kinds.Has(kind))
      wanted = std::min(wanted, Real(leaf.max_allocation[kind]));
    return static_cast<int64_t>(std::min(wanted, Real(limits::kTotalUnits)));
  };
  if (amounts[kCpu] == 0) {
    double cpu = Real(std::max(kCore, amounts[kGpu]));
    if (node != nullptr && amounts[kGpu] > 0)
      cpu = std::min(cpu, part(kGpu) * Real((*node)[kCpu]) + 1e-6);
    amounts[kCpu] = within_bounds(kCpu, cpu);
  }
  if (amounts[kMemory] > 0) return;
  double memory =
      (kBytesPerCore * Real(amounts[kCpu]) + kBytesPerGpu * Real(amounts[kGpu])) / kCore;
  if (node != nullptr)
    memory = std::min(memory, std::max(part(kCpu), part(kGpu)) * Real((*node)[kMemory]));
  amounts[kMemory] = within_bounds(kMemory, std::max(memory, kLeastBytes)) / kMebibyte * kMebibyte;
}

}  // namespace

void FillKinds(const KindTable& kinds, const NamedAmounts& from, NamedAmounts& into) {
  // A model stands for gpu, so neither fills in beside the other.
  const auto family = [&](const auto& amount) {
    return IsModelKind(amount.first) ? kGpu : kinds.Find(amount.first);
  };
  const NamedAmounts given = into;
  for (const auto& filler : from) {
    if (std::ranges::count(given, family(filler), family) == 0) into.insert(filler);
  }
}

void FillDefaults(const KindTable& kinds, const NodeIndex& index, const Queue& leaf,
                  RequestSpec& request) {
  const RequestRules& rules = leaf.settings.rules;
  if (!request.time_limit) {
    request.time_limit = rules.default_time_limit;
    if (rules.max_time_limit)
      request.time_limit =
          std::min(request.time_limit.value_or(absl::InfiniteDuration()), *rules.max_time_limit);
  }
  FillKinds(kinds, rules.default_resources, request.resources);
  if (request.resources.empty()) request.resources = {{"cpu", 1}};
  if (request.command == nullptr || request.command->external) return;
  if (!request.command->image.empty())
    request.selector.try_emplace(kContainersLabel, 1, kApptainer);
  absl::StatusOr<Quantities> amounts = kinds.ToQuantities(request.resources);
  if (!amounts.ok() || !kinds.CountModelsAsGpu(*amounts).ok() || amounts->Kinds().empty() ||
      ((*amounts)[kCpu] > 0 && (*amounts)[kMemory] > 0))
    return;
  const Node* const node = index.FindLargeEnough(request.selector, *amounts);
  FillForCommand(node == nullptr ? nullptr : &node->capacity.quantities(), leaf, *amounts);
  request.resources = kinds.ToNamed(*amounts);
}

}  // namespace fairshare
