#include "slurm/format.h"

#include <algorithm>
#include <array>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "re2/re2.h"

namespace fairshare::slurm {

namespace {

constexpr int kLongest = -1;

int WidthFrom(const std::string& digits) { return digits.empty() ? 0 : std::stoi(digits); }

}  // namespace

// A name may be cut short.
std::optional<size_t> Layout::Find(absl::string_view name) const {
  std::optional<size_t> found;
  for (size_t field = 0; field < known_.size() && !name.empty(); ++field) {
    for (const absl::string_view own : absl::StrSplit(known_[field].names, '|')) {
      if (absl::EqualsIgnoreCase(own, name)) return field;
      if (!found && absl::StartsWithIgnoreCase(own, name)) found = field;
    }
  }
  return found;
}

absl::StatusOr<Layout> Layout::OfLetters(std::vector<FieldName> known, const std::string& format) {
  static const RE2 kColumn(R"((?s)(\.?)-?(#|\d{0,4})(.)(.*))");
  Layout layout(std::move(known));
  if (format == "%all") {
    for (size_t field = 0; field < layout.known_.size(); ++field)
      layout.columns_.push_back({.field = field, .suffix = "|"});
    return layout;
  }
  const Words parts = absl::StrSplit(format, '%');
  layout.prefix_ = parts[0];
  for (size_t at = 1; at < parts.size(); ++at) {
    std::string dot;
    std::string width;
    char letter = 0;
    std::string suffix;
    if (!RE2::FullMatch(parts[at], kColumn, &dot, &width, &letter, &suffix)) {
      (layout.columns_.empty() ? layout.prefix_ : layout.columns_.back().suffix) +=
          "%" + (++at < parts.size() ? parts[at] : "");
      continue;
    }
    const auto field = std::ranges::find(layout.known_, letter, &FieldName::letter);
    if (field == layout.known_.end())
      return Invalid("Invalid format specification: ", std::string(1, letter));
    layout.columns_.push_back({static_cast<size_t>(field - layout.known_.begin()),
                               width == "#" ? kLongest : WidthFrom(width), !dot.empty(), suffix});
  }
  return layout;
}

absl::StatusOr<Layout> Layout::OfNames(std::vector<FieldName> known, const std::string& format) {
  constexpr int kDefaultWidth = 20;
  static const RE2 kColumn(R"(([^:]*)(:?)(\.?)(\d{0,4})(.*))");
  Layout layout(std::move(known));
  for (const std::string& part : Words(absl::StrSplit(format, ',', absl::SkipEmpty()))) {
    std::array<std::string, 5> found;
    auto& [name, colon, dot, width, suffix] = found;
    RE2::FullMatch(part, kColumn, &name, &colon, &dot, &width, &suffix);
    const std::optional<size_t> field = layout.Find(name);
    if (!field) return Invalid("Invalid format specification: ", name);
    layout.columns_.push_back(
        {*field, colon.empty() ? kDefaultWidth : WidthFrom(width), !dot.empty(), suffix});
  }
  return layout;
}

absl::StatusOr<Layout> Layout::OfAccounting(std::vector<FieldName> known, const std::string& format,
                                            const Arguments& arguments) {
  static const RE2 kColumn(R"( *([^% ]*)(?:%(-?\d{1,4}))? *)");
  Layout layout(std::move(known));
  layout.is_ruled_ = !arguments.has("parsable") && !arguments.has("parsable2");
  for (const std::string& part : Words(absl::StrSplit(format, ',', absl::SkipEmpty()))) {
    std::string name;
    std::string given;
    const std::optional<size_t> field =
        RE2::FullMatch(part, kColumn, &name, &given) ? layout.Find(name) : std::nullopt;
    if (!field) return Invalid("Invalid field requested: \"", part, "\"");
    const int width = given.empty() ? layout.known_[*field].width : WidthFrom(given);
    layout.columns_.push_back(
        layout.is_ruled_ ? Column{*field, std::abs(width), width > 0, " "}
                         : Column{.field = *field, .suffix = arguments.get("delimiter", "|")});
  }
  if (arguments.has("parsable2") && !layout.columns_.empty()) layout.columns_.back().suffix.clear();
  return layout;
}

Layout Layout::OfForm(std::vector<FieldName> known, absl::string_view form) {
  Layout layout(std::move(known));
  const Words parts = absl::StrSplit(form, absl::ByAnyChar("{}"));
  layout.prefix_ = parts[0];
  for (size_t at = 1; at + 1 < parts.size(); at += 2)
    layout.columns_.push_back(
        {.field = layout.Find(parts[at]).value_or(0), .suffix = parts[at + 1]});
  return layout;
}

std::string Layout::Line(const Words& cells) const {
  std::string line = prefix_;
  for (size_t at = 0; at < cells.size(); ++at) {
    const Column& column = columns_[at];
    std::string cell = Printable(cells[at]);
    if (column.width > 0 && std::ssize(cell) > column.width) {
      cell.resize(column.width);
      if (is_ruled_) cell.back() = '+';
    }
    const std::string padding(std::max<ptrdiff_t>(0, column.width - std::ssize(cell)), ' ');
    absl::StrAppend(&line, column.to_right ? padding : "", cell, column.to_right ? "" : padding,
                    column.suffix);
  }
  return line + '\n';
}

void Layout::Print(const std::vector<Words>& lines, bool with_headings) {
  constexpr int kLeastOfLongest = 9;
  Words headings;
  Words rules;
  for (Column& column : columns_) {
    if (column.width == kLongest) {
      column.width = kLeastOfLongest;
      for (const Words& cells : lines)
        column.width = std::max(column.width, static_cast<int>(cells[headings.size()].size()));
    }
    const FieldName& name = known_[column.field];
    const absl::string_view heading =
        name.heading.empty() ? name.names.substr(0, name.names.find('|')) : name.heading;
    headings.emplace_back(column.width > 0 ? heading.substr(0, column.width) : heading);
    rules.emplace_back(column.width, '-');
  }
  if (with_headings) std::cout << Line(headings) << (is_ruled_ ? Line(rules) : "");
  for (const Words& cells : lines) std::cout << Line(cells);
}

}  // namespace fairshare::slurm
