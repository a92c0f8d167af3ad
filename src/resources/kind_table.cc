#include "resources/kind_table.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

bool IsModelKind(absl::string_view name) {
  return name.size() > kModelPrefix.size() && absl::StartsWithIgnoreCase(name, kModelPrefix);
}

std::string ModelKindOf(absl::string_view model) {
  const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(model, " MIG ");
  std::string name;
  for (const absl::string_view word :
       absl::StrSplit(parts.first, absl::ByAnyChar(" -_"), absl::SkipEmpty())) {
    if (word == "NVIDIA" || word == "GeForce" || word == "Tesla" || word == "Quadro") continue;
    absl::StrAppend(&name, word);
    if (std::ranges::any_of(word, absl::ascii_isdigit)) break;
  }
  if (!parts.second.empty()) absl::StrAppend(&name, "-", parts.second);
  std::erase_if(name, [](char letter) {
    return !absl::ascii_isalnum(letter) && letter != '-' && letter != '.';
  });
  return absl::StrCat(kModelPrefix, name.empty() ? "other" : name);
}

bool IsOfModelKind(absl::string_view model, absl::string_view kind) {
  return absl::EqualsIgnoreCase(model, kind.substr(kModelPrefix.size())) ||
         absl::EqualsIgnoreCase(ModelKindOf(model), kind);
}

KindTable::KindTable()
    : names_{"cpu", "memory", "disk", "gpu"},
      units_{Unit::kCount, Unit::kBytes, Unit::kBytes, Unit::kCount} {}

std::optional<Kind> KindTable::Find(absl::string_view name) const {
  for (Kind kind = 0; kind < size(); ++kind) {
    if (absl::EqualsIgnoreCase(names_[kind], name)) return kind;
  }
  return std::nullopt;
}

absl::StatusOr<Kind> KindTable::Require(absl::string_view name) const {
  if (const std::optional<Kind> kind = Find(name)) return *kind;
  return Invalid("unknown resource kind ", Quoted(name), Suggestion(name, names_),
                 IsModelKind(name) ? " (no node has offered that model)"
                                   : " (new kinds go under `resources` in the queue file)");
}

absl::StatusOr<Kind> KindTable::Declare(absl::string_view name, Unit unit) {
  if (const std::optional<Kind> kind = Find(name)) {
    if (units_[*kind] == unit) return *kind;
    return Invalid(Quoted(name), " is already ", unit == Unit::kBytes ? "a count" : "in bytes");
  }
  RETURN_IF_ERROR(CheckName("the resource kind", name));
  const bool is_model = IsModelKind(name);
  if (is_model && unit != Unit::kCount) return Invalid(Quoted(name), " is a count");
  if (!std::ranges::all_of(name.substr(is_model ? kModelPrefix.size() : 0), [](char letter) {
        return absl::ascii_isalnum(letter) || absl::StrContains("-_./", letter);
      })) {
    return Invalid("the resource kind ", Quoted(name), " may have only letters, digits and -_./");
  }
  if (size() == kLanes) {
    return Invalid(Quoted(name), " would pass the limit of ", kLanes, " resource kinds");
  }
  if (is_model) models_.Add(size());
  names_.emplace_back(name);
  units_.push_back(unit);
  return size() - 1;
}

void KindTable::Respell(absl::string_view name) {
  if (const std::optional<Kind> kind = Find(name); kind && *kind > kGpu)
    names_[*kind] = std::string(name);
}

absl::Status KindTable::Learn(const NamedAmounts& amounts) {
  for (const auto& [name, amount] : amounts) {
    if (!Find(name)) RETURN_IF_ERROR(Declare(name, Unit::kCount).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<Quantities> KindTable::ToQuantities(const NamedAmounts& amounts) const {
  Quantities quantities;
  KindSet seen;
  for (const auto& [name, amount] : amounts) {
    ASSIGN_OR_RETURN(const Kind kind, Require(name));
    if (seen.Has(kind)) return Invalid(Quoted(name), " is given twice");
    seen.Add(kind);
    const absl::StatusOr<int64_t> units = ToLaneUnits(amount, units_[kind]);
    if (!units.ok()) return Within(name, units.status());
    quantities[kind] = *units;
  }
  return quantities;
}

absl::Status KindTable::CountModelsAsGpu(Quantities& amounts) const {
  __int128_t sum = 0;
  for (const Kind kind : models_) sum += amounts[kind];
  if (sum >= limits::kTotalUnits) return Invalid("the models add up to too many GPUs");
  if (sum == 0 || sum == amounts[kGpu]) return absl::OkStatus();
  if (amounts[kGpu] != 0)
    return Invalid("gpu is ", Text(kGpu, amounts[kGpu]), ", but the models add up to ",
                   Text(kGpu, static_cast<int64_t>(sum)), "; leave gpu out");
  amounts[kGpu] = static_cast<int64_t>(sum);
  return absl::OkStatus();
}

NamedAmounts KindTable::ToNamed(const Quantities& quantities) const {
  NamedAmounts amounts;
  for (const Kind kind : quantities.Kinds()) {
    amounts[names_[kind]] = ToAmount(kind, quantities[kind]);
  }
  return amounts;
}

absl::StatusOr<NamedAmounts> KindTable::ParseList(absl::string_view text) const {
  NamedAmounts amounts;
  for (const absl::string_view item : absl::StrSplit(text, ',', absl::SkipWhitespace())) {
    const std::vector<absl::string_view> sides = absl::StrSplit(item, '=');
    if (sides.size() != 2) {
      return Invalid(Quoted(item), " is not KIND=AMOUNT; write, say, cpu=0.5,memory=8Gi");
    }
    ASSIGN_OR_RETURN(const Kind kind, Require(absl::StripAsciiWhitespace(sides[0])));
    const absl::StatusOr<double> amount = ParseAmount(sides[1], units_[kind]);
    if (!amount.ok()) return Within(names_[kind], amount.status());
    if (!amounts.emplace(names_[kind], *amount).second) {
      return Invalid(Quoted(names_[kind]), " is given twice");
    }
  }
  return amounts;
}

std::string KindTable::Format(const NamedAmounts& amounts) const {
  return absl::StrJoin(amounts, ",", [&](std::string* out, const auto& entry) {
    const std::optional<Kind> kind = Find(entry.first);
    absl::StrAppend(out, entry.first, "=",
                    FormatAmount(entry.second, kind ? units_[*kind] : Unit::kCount));
  });
}

}  // namespace fairshare
