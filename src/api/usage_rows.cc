#include "api/usage_rows.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "api/specs.h"

namespace fairshare {

namespace {

// A spreadsheet would run a cell that starts like a formula, even in quotes.
std::string CsvText(const std::string& text) {
  const absl::string_view start = absl::StripLeadingAsciiWhitespace(text).substr(0, 1);
  const bool is_formula = start.find_first_of("=+-@") == 0;
  return absl::StrCat("\"", is_formula ? "'" : "", absl::StrReplaceAll(text, {{"\"", "\"\""}}),
                      "\"");
}

}  // namespace

bool InBytes(const KindTable& kinds, const std::string& name) {
  return kinds.unit(kinds.Find(name).value_or(kCpu)) == Unit::kBytes;
}

std::string ToCsv(const TextRows& rows, size_t text_columns) {
  std::string text;
  for (std::vector<std::string> row : rows) {
    for (size_t i = 0; i < (text.empty() ? row.size() : text_columns); ++i)
      row[i] = CsvText(row[i]);
    absl::StrAppend(&text, absl::StrJoin(row, ","), "\r\n");
  }
  return text;
}

TextRows UsageRows(const v1::UsageReport& report, const KindTable& kinds, bool for_csv) {
  const NamedAmounts used = ToMap(report.total().resource_hours());
  TextRows rows = {{report.by().begin(), report.by().end()}};
  rows[0].emplace_back("allocations");
  for (const auto& [kind, hours] : used)
    rows[0].push_back(kind + (InBytes(kinds, kind) ? "_gib_hours" : "_hours"));
  const auto add = [&](std::vector<std::string> row, const v1::UsageTotal& total) {
    row.resize(report.by_size());
    row.push_back(absl::StrCat(total.allocations()));
    for (const auto& [kind, hours] : used)
      row.push_back(absl::StrFormat(
          "%.*f", for_csv ? 6 : 3,
          AmountOf(total.resource_hours(), kind) / (InBytes(kinds, kind) ? 0x1p30 : 1)));
    rows.push_back(std::move(row));
  };
  for (const v1::UsageTotal& total : report.usage())
    add({total.keys().begin(), total.keys().end()}, total);
  if (!for_csv) add({"total"}, report.total());
  return rows;
}

}  // namespace fairshare
