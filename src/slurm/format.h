// Prints rows by a table of fields, in each of Slurm's notations for choosing them.
#pragma once

#include <optional>

#include "base/status.h"
#include "slurm/arguments.h"

namespace fairshare::slurm {

struct FieldName {
  char letter = 0;            // For --format, or 0.
  absl::string_view names;    // For --Format and accounting, with "|" between several.
  absl::string_view heading;  // In accounting, by default its first name.
  int width = 0;              // In accounting. A negative one aligns to the left.
};

template <typename Row>
struct Field {
  FieldName name;
  std::string (*text)(const Row&) = nullptr;
};

template <typename Row>
using Fields = std::vector<Field<Row>>;

struct Column {
  size_t field = 0;
  int width = 0;
  bool to_right = false;
  std::string suffix;
};

// What is to be printed, and how.
class Layout {
 public:
  // "%.10i %j". A width of "#" is that of the longest.
  static absl::StatusOr<Layout> OfLetters(std::vector<FieldName> known, const std::string& format);
  // "JobID:.10,Name"
  static absl::StatusOr<Layout> OfNames(std::vector<FieldName> known, const std::string& format);
  // "JobID,JobName%-30", with the options noheader, parsable, parsable2 and delimiter.
  static absl::StatusOr<Layout> OfAccounting(std::vector<FieldName> known,
                                             const std::string& format, const Arguments& arguments);
  // "JobId={JobID} Name={Name}\n", for scontrol.
  static Layout OfForm(std::vector<FieldName> known, absl::string_view form);

  template <typename Row>
  Words CellsOf(const Fields<Row>& fields, const Row& row) const {
    Words cells;
    cells.reserve(columns_.size());
    for (const Column& column : columns_) cells.push_back(fields[column.field].text(row));
    return cells;
  }

  template <typename Row>
  void Print(const Fields<Row>& fields, const std::vector<Row>& rows, bool with_headings) {
    std::vector<Words> lines;
    lines.reserve(rows.size());
    for (const Row& row : rows) lines.push_back(CellsOf(fields, row));
    Print(lines, with_headings);
  }
  void Print(const std::vector<Words>& lines, bool with_headings);

  const std::vector<Column>& columns() const { return columns_; }

 private:
  explicit Layout(std::vector<FieldName> known) : known_(std::move(known)) {}
  std::optional<size_t> Find(absl::string_view name) const;
  std::string Line(const Words& cells) const;

  std::vector<FieldName> known_;
  std::string prefix_;
  std::vector<Column> columns_;
  bool is_ruled_ = false;  // It underlines the headings, and marks what it cuts.
};

template <typename Row>
std::vector<FieldName> NamesOf(const Fields<Row>& fields) {
  std::vector<FieldName> names;
  for (const Field<Row>& field : fields) names.push_back(field.name);
  return names;
}

// By --Format, or else --format, or else the default.
template <typename Row>
absl::StatusOr<Layout> LayoutFor(const Fields<Row>& fields, const Arguments& arguments,
                                 const std::string& otherwise) {
  return arguments.has("Format")
             ? Layout::OfNames(NamesOf(fields), arguments.get("Format"))
             : Layout::OfLetters(NamesOf(fields), arguments.get("format", otherwise));
}

template <typename Row>
absl::Status PrintAccounting(const Fields<Row>& fields, const std::vector<Row>& rows,
                             const std::string& format, const Arguments& arguments) {
  ASSIGN_OR_RETURN(Layout layout, Layout::OfAccounting(NamesOf(fields), format, arguments));
  layout.Print(fields, rows, !arguments.has("noheader"));
  return absl::OkStatus();
}

}  // namespace fairshare::slurm
