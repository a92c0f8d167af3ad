#include "cli/cells.h"

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/duration.h"
#include "base/ranges.h"
#include "base/text.h"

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

std::string ShareGauge(const v1::Queue& queue) {
  if (queue.has_share_used()) return BarText(queue.share_used());
  if (queue.running() > 0) return "no share";
  return queue.pending() > 0 ? queue.standing() : "";
}

std::string UseText(const v1::Use& use) {
  const auto size = [](double bytes) {
    return FormatAmount(std::ceil(bytes / 0x1p20) * 0x1p20, Unit::kBytes);
  };
  std::vector<std::string> parts;
  if (use.has_peak_memory()) parts.push_back("peak memory " + size(use.peak_memory()));
  if (use.has_cpu_seconds()) parts.push_back("CPU time " + Seconds(use.cpu_seconds()));
  if (use.has_gpu_utilization())
    parts.push_back(absl::StrFormat("GPU %.0f%% busy", 100 * use.gpu_utilization()));
  if (use.has_peak_gpu_memory()) parts.push_back("peak GPU memory " + size(use.peak_gpu_memory()));
  return absl::StrJoin(parts, ", ");
}

std::string RanCell(const v1::App& app) {
  if (!app.has_started()) return "-";
  return Seconds(std::max(
      0.0, std::round((app.has_ended() ? app.ended() : UnixSeconds(absl::Now())) - app.started())));
}

std::string NodesCell(const v1::App& app) {
  constexpr size_t kWidest = 40;
  const std::string names = CompressNames({app.nodes().begin(), app.nodes().end()});
  if (names.empty()) return "-";
  return names.size() > kWidest && app.nodes_size() > 1 ? Counted(app.nodes_size(), "node") : names;
}

std::string SelectorCell(const ProtoSelector& selector) {
  std::vector<std::string> terms;
  for (const auto& [key, values] : ToMap(selector))
    terms.push_back(absl::StrCat(key, "=", absl::StrJoin(values.values(), "|")));
  return absl::StrJoin(terms, ",");
}

std::string ShellWord(const std::string& text) {
  const bool plain = !text.empty() && std::ranges::all_of(text, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("-_./=:,", c);
  });
  return plain ? text : "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'";
}

FieldList& FieldList::Add(absl::string_view name, absl::string_view value) {
  if (!value.empty()) absl::StrAppendFormat(&text_, "%-14s %s\n", name, Printable(value));
  return *this;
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
