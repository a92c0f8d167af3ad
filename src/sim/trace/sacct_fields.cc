#include "sim/trace/sacct_fields.h"

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

// What a column looks like. One that has no form is free text.
struct ColumnForm {
  const RE2* piece;
  bool is_list = false;
};

std::optional<ColumnForm> FormOf(const std::string& column) {
  static const RE2 kId(R"(\d.*)");
  static const RE2 kName(R"(\S*)");
  static const RE2 kTime(R"(|None|Unknown|\d{4}-\d\d-\d\d.*|\d{9,})");
  static const RE2 kLength(R"(|UNLIMITED|Partition_Limit|INVALID|[\d:.-]*:[\d:.]*)");
  static const RE2 kNumber(R"(|UNLIMITED|Partition_Limit|[\d.]+[KMGTP]?[cn?]?)");
  static const RE2 kState(R"(|[A-Z_]{4,}\+?( by \d+)?)");
  static const RE2 kTerm(R"(|\S+=\S+)");
  static const RE2 kNothing("");
  static const absl::flat_hash_map<std::string, ColumnForm> kForms = {{"jobid", {&kId}},
                                                                      {"jobidraw", {&kId}},
                                                                      {"user", {&kName}},
                                                                      {"uid", {&kNumber}},
                                                                      {"account", {&kName}},
                                                                      {"group", {&kName}},
                                                                      {"partition", {&kName}},
                                                                      {"qos", {&kName}},
                                                                      {"submit", {&kTime}},
                                                                      {"start", {&kTime}},
                                                                      {"end", {&kTime}},
                                                                      {"eligible", {&kTime}},
                                                                      {"elapsed", {&kLength}},
                                                                      {"timelimit", {&kLength}},
                                                                      {"elapsedraw", {&kNumber}},
                                                                      {"timelimitraw", {&kNumber}},
                                                                      {"ncpus", {&kNumber}},
                                                                      {"alloccpus", {&kNumber}},
                                                                      {"reqcpus", {&kNumber}},
                                                                      {"nnodes", {&kNumber}},
                                                                      {"allocnodes", {&kNumber}},
                                                                      {"reqnodes", {&kNumber}},
                                                                      {"reqmem", {&kNumber}},
                                                                      {"state", {&kState}},
                                                                      {"alloctres", {&kTerm, true}},
                                                                      {"reqtres", {&kTerm, true}},
                                                                      {"", {&kNothing}}};
  const auto found = kForms.find(column);
  return found == kForms.end() ? std::nullopt : std::optional(found->second);
}

// Tries every way to share out the pieces that are too many.
class Assigner {
 public:
  Assigner(const std::vector<std::string>& columns, const std::vector<std::string>& pieces)
      : pieces_(pieces), fields_(columns.size()) {
    for (const std::string& column : columns) forms_.push_back(FormOf(column));
    Try(0, 0);
  }

  absl::StatusOr<std::vector<std::string>> Result() && {
    if (is_ambiguous_)
      return Invalid(
          "the row is ambiguous, as its text contains the delimiter; export with another "
          "--delimiter");
    if (!found_) return Invalid("the row does not have the header's number of fields");
    return *std::move(found_);
  }

 private:
  static constexpr int kMostTries = 10'000;

  void Try(size_t column, size_t next) {
    is_ambiguous_ |= ++tries_ > kMostTries;
    if (is_ambiguous_) return;
    if (column == forms_.size()) {
      if (next < pieces_.size()) return;
      is_ambiguous_ = found_ && *found_ != fields_;
      found_ = fields_;
      return;
    }
    const std::optional<ColumnForm>& form = forms_[column];
    // Of free columns side by side, it does not matter which has the more.
    const bool takes_several = form ? form->is_list : column == 0 || forms_[column - 1].has_value();
    const size_t end = takes_several ? pieces_.size() - (forms_.size() - column - 1) : next + 1;
    fields_[column].clear();
    for (size_t at = next; at < end && (!form || Fits(*form, at, next)); ++at) {
      if (form) absl::StrAppend(&fields_[column], at == next ? "" : ",", pieces_[at]);
      // Free text does not begin with "gres/gpu=2".
      const bool list_goes_on =
          form && form->is_list && at + 1 < end && Fits(*form, at + 1, next) && IsFree(column + 1);
      if (!list_goes_on) Try(column + 1, at + 1);
    }
  }

  bool IsFree(size_t column) const { return column < forms_.size() && !forms_[column]; }

  // A list's names do not repeat, and none of several is empty.
  bool Fits(const ColumnForm& form, size_t at, size_t first) const {
    const auto name = [&](size_t place) {
      return pieces_[place].substr(0, pieces_[place].find('='));
    };
    if (at > first && (pieces_[at].empty() || pieces_[first].empty() || name(at) == name(first)))
      return false;
    return RE2::FullMatch(pieces_[at], *form.piece);
  }

  const std::vector<std::string>& pieces_;
  std::vector<std::optional<ColumnForm>> forms_;
  std::vector<std::string> fields_;
  std::optional<std::vector<std::string>> found_;
  bool is_ambiguous_ = false;
  int tries_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> AssignFields(const std::vector<std::string>& columns,
                                                      const std::vector<std::string>& pieces) {
  if (pieces.size() == columns.size()) return pieces;
  if (pieces.size() < columns.size())
    return Invalid("the row does not have the header's number of fields");
  return Assigner(columns, pieces).Result();
}

}  // namespace fairshare
