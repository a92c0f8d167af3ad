#include "cli/table.h"

#include <libsmartcols.h>

#include <clocale>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace fairshare {

Table::Table(const std::vector<std::pair<std::string, Column>>& columns)
    : table_(scols_new_table(), scols_unref_table) {
  // Names are UTF-8 whatever the user's locale, and their widths must be measured as such.
  static const char* const kLocale =
      std::setlocale(LC_CTYPE, "C.UTF-8");  // NOLINT(concurrency-mt-unsafe)
  std::ignore = kLocale;
  // Cutting a cell to the terminal's width would hide the end of a reason.
  scols_table_set_termforce(table_.get(), SCOLS_TERMFORCE_NEVER);
  scols_table_set_column_separator(table_.get(), "  ");
  for (const auto& [name, column] : columns) {
    constexpr std::array kFlags = {0, int{SCOLS_FL_RIGHT}, int{SCOLS_FL_TREE}};
    scols_table_new_column(table_.get(), name.c_str(), 0, kFlags[static_cast<size_t>(column)]);
  }
}

Table::Row Table::Add(const std::vector<std::string>& cells, Row parent) {
  Row row = scols_table_new_line(table_.get(), parent);
  for (size_t i = 0; i < cells.size(); ++i)
    scols_line_set_data(row, i, Printable(cells[i]).c_str());
  return row;
}

std::string Table::Render() const {
  char* printed = nullptr;
  scols_print_table_to_string(table_.get(), &printed);
  const std::unique_ptr<char, decltype(&std::free)> owner(printed, std::free);
  std::string text;
  for (const absl::string_view line :
       absl::StrSplit(absl::NullSafeStringView(printed), '\n', absl::SkipEmpty())) {
    absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(line), "\n");
  }
  return text;
}

}  // namespace fairshare
