#include "cli/cells.h"

#include <cmath>

#include "absl/strings/str_format.h"
#include "api/share_ratio.h"
#include "base/duration.h"

namespace fairshare {
namespace {

double Rounded(double amount) {
  double parts = amount < 1 ? 1000 : 10;
  if (amount >= 100) parts = 1;
  return std::round(amount * parts) / parts;
}

std::string BarText(double ratio) {
  constexpr int kWidth = 10;
  std::string bar;
  for (int cell = 0; cell < kWidth; ++cell) bar += cell + 0.5 <= ratio * kWidth ? "█" : "░";
  return absl::StrFormat("%s%s %3.0f%%", bar, ratio >= 1.005 ? "+" : " ", 100 * ratio);
}

}  // namespace

std::string AmountCell(const ProtoAmounts& amounts, Kind kind, const KindTable& kinds) {
  return FormatAmount(Rounded(AmountOf(amounts, kinds.name(kind))), kinds.unit(kind));
}

std::string OutOf(const ProtoAmounts& part, const ProtoAmounts& whole, Kind kind,
                  const KindTable& kinds) {
  if (AmountOf(part, kinds.name(kind)) == 0 && AmountOf(whole, kinds.name(kind)) == 0) return "-";
  return AmountCell(part, kind, kinds) + "/" + AmountCell(whole, kind, kinds);
}

std::string BeforeAndAfter(const std::string& before, const std::string& after) {
  return before == after ? before : before + " -> " + after;
}

std::string ShareGauge(const ProtoAmounts& usage, const ProtoAmounts& shares,
                       const KindTable& kinds) {
  if (usage.empty() && shares.empty()) return "";
  const auto kinds_in = [&](const ProtoAmounts& amounts) {
    KindSet found;
    for (Kind kind = 0; kind < kinds.size(); ++kind) {
      if (AmountOf(amounts, kinds.name(kind)) > 0) found.Add(kind);
    }
    return found;
  };
  double ratio = 0;
  for (const Kind kind : KindsAgainstShare(kinds_in(usage), kinds_in(shares))) {
    const double share = AmountOf(shares, kinds.name(kind));
    if (share == 0) return "no share";
    ratio = std::max(ratio, AmountOf(usage, kinds.name(kind)) / share);
  }
  return BarText(ratio);
}

std::string Seconds(double seconds) { return DurationText(absl::Seconds(seconds)); }

std::optional<Kind> LeadingKind(const ProtoAmounts& hours, const KindTable& kinds) {
  if (AmountOf(hours, kinds.name(kGpu)) != 0) return kGpu;
  for (Kind kind = 0; kind < kinds.size(); ++kind) {
    if (AmountOf(hours, kinds.name(kind)) != 0) return kind;
  }
  return std::nullopt;
}

std::string OwedCell(const ProtoAmounts& owed, const KindTable& kinds) {
  const std::optional<Kind> kind = LeadingKind(owed, kinds);
  const double hours = kind ? AmountOf(owed, kinds.name(*kind)) : 0;
  if (!kind || Rounded(std::abs(hours)) == 0) return "-";
  return absl::StrCat(hours > 0 ? "+" : "-",
                      FormatAmount(Rounded(std::abs(hours)), kinds.unit(*kind)), " ",
                      kinds.name(*kind), "-h");
}

std::string DeliveredCell(const ProtoAmounts& delivered, const ProtoAmounts& due,
                          const KindTable& kinds) {
  const std::optional<Kind> kind = LeadingKind(due, kinds);
  if (!kind) return "-";
  return absl::StrCat(OutOf(delivered, due, *kind, kinds), " ", kinds.name(*kind), "-h");
}

std::string DeliveredGauge(const ProtoAmounts& delivered, const ProtoAmounts& due,
                           const KindTable& kinds) {
  const std::optional<Kind> kind = LeadingKind(due, kinds);
  if (!kind) return "-";
  const std::string& name = kinds.name(*kind);
  return absl::StrCat(BarText(AmountOf(delivered, name) / AmountOf(due, name)), " ",
                      DeliveredCell(delivered, due, kinds));
}

}  // namespace fairshare
