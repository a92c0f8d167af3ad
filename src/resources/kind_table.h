// Gives each resource kind a lane, and converts between names and lanes.
// A plain value: to add kinds all or nothing, add them to a copy and keep the copy.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "resources/amounts.h"
#include "resources/quantities.h"

namespace fairshare {

// A kind such as "gpu:H100" counts the GPUs of one model, which count as gpu too.
inline constexpr absl::string_view kModelPrefix = "gpu:";
bool IsModelKind(absl::string_view name);
// "gpu:H100" for "NVIDIA H100 80GB HBM3", "gpu:RTX3090" for "NVIDIA GeForce RTX 3090", and
// "gpu:A100-1g.5gb" for a MIG instance.
std::string ModelKindOf(absl::string_view model);
// Whether a device of this model counts as that kind.
bool IsOfModelKind(absl::string_view model, absl::string_view kind);

class KindTable {
 public:
  // Starts with cpu, memory, disk and gpu.
  KindTable();

  int size() const { return static_cast<int>(names_.size()); }
  const std::string& name(Kind kind) const { return names_[kind]; }
  Unit unit(Kind kind) const { return units_[kind]; }
  KindSet models() const { return models_; }

  // Names match in any letter case.
  std::optional<Kind> Find(absl::string_view name) const;
  // As Find, but an unknown name is an error that gives the nearest known one.
  absl::StatusOr<Kind> Require(absl::string_view name) const;
  // Adds the kind if it is new. A known kind cannot change its unit.
  absl::StatusOr<Kind> Declare(absl::string_view name, Unit unit);
  // Gives a kind that is not built in the letter case of `name`.
  void Respell(absl::string_view name);
  // Adds, as counts, the kinds of `amounts` that are new.
  absl::Status Learn(const NamedAmounts& amounts);

  absl::StatusOr<Quantities> ToQuantities(const NamedAmounts& amounts) const;
  // Sets gpu to the sum of the models, if any are named. It must be that already, or 0.
  absl::Status CountModelsAsGpu(Quantities& amounts) const;
  double ToAmount(Kind kind, int64_t lane_units) const {
    return static_cast<double>(lane_units) / LaneUnitsPerAmount(units_[kind]);
  }
  std::string Text(Kind kind, int64_t lane_units) const {
    return FormatAmount(ToAmount(kind, lane_units), units_[kind]);
  }
  // Kinds whose amount is zero are left out.
  NamedAmounts ToNamed(const Quantities& quantities) const;

  // "cpu=4,memory=8Gi", both ways.
  absl::StatusOr<NamedAmounts> ParseList(absl::string_view text) const;
  std::string Format(const NamedAmounts& amounts) const;
  std::string Format(const Quantities& quantities) const { return Format(ToNamed(quantities)); }

 private:
  std::vector<std::string> names_;
  std::vector<Unit> units_;
  KindSet models_;
};

}  // namespace fairshare
