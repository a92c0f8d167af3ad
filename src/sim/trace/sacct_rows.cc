#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "re2/re2.h"
#include "sim/trace/delimited.h"
#include "sim/trace/rows.h"
#include "sim/trace/sacct_fields.h"

namespace fairshare {
namespace {

constexpr double kMebibyte = 1 << 20;

std::optional<double> PlainNumber(absl::string_view text) {
  double number = 0;
  if (!absl::SimpleAtod(text, &number) || std::isnan(number) || number < 0 || number > 0x1p62)
    return std::nullopt;
  return number;
}

// sacct shortens numbers, counts too, with a letter for a power of 1024.
std::optional<double> ScaledNumber(absl::string_view text, double without_letter) {
  constexpr absl::string_view kLetters = "KMGTP";
  const size_t letter = text.empty() ? std::string::npos : kLetters.find(text.back());
  if (letter != std::string::npos) text.remove_suffix(1);
  const std::optional<double> number = PlainNumber(text);
  if (!number) return std::nullopt;
  return *number * (letter == std::string::npos ? without_letter : std::pow(1024, letter + 1));
}

// "[days-]HH:MM:SS" or "MM:SS".
std::optional<double> ClockSeconds(absl::string_view text) {
  const size_t dash = text.find('-');
  const std::optional<double> days =
      dash == std::string::npos ? 0 : PlainNumber(text.substr(0, dash));
  const std::vector<absl::string_view> parts = absl::StrSplit(text.substr(dash + 1), ':');
  if (!days || parts.size() > 3 || parts.size() < (dash == std::string::npos ? 2 : 3))
    return std::nullopt;
  double seconds = 0;
  for (const absl::string_view part : parts) {
    const std::optional<double> number = PlainNumber(part);
    if (!number) return std::nullopt;
    seconds = seconds * 60 + *number;
  }
  return *days * 24 * 3600 + seconds;
}

// The times have no zone. With SLURM_TIME_FORMAT=%s they are seconds since 1970.
std::optional<double> DateSeconds(absl::string_view text) {
  absl::Time time;
  for (const char* const format : {"%Y-%m-%d%ET%H:%M:%S", "%Y-%m-%d %H:%M:%S"}) {
    if (absl::ParseTime(format, text, &time, nullptr))
      return absl::ToDoubleSeconds(time - absl::UnixEpoch());
  }
  // A smaller number is more likely a spreadsheet's count of days.
  constexpr double kEarliestSeconds = 1e8;
  const std::optional<double> seconds = PlainNumber(text);
  return seconds >= kEarliestSeconds ? seconds : std::nullopt;
}

bool IsUnknown(absl::string_view text) {
  return text.empty() || text == "None" || text == "Unknown";
}

}  // namespace

class SacctRows::Row {
 public:
  Row(const SacctRows& table, std::vector<std::string> fields)
      : table_(table), fields_(std::move(fields)) {}

  absl::StatusOr<Job> ToJob() const {
    const absl::string_view id = First({"jobid", "jobidraw"});
    if (absl::EqualsIgnoreCase(id, "jobid") || absl::EqualsIgnoreCase(id, "jobidraw"))
      return Invalid("the header again");
    if (absl::StrContains(id, '.')) return Invalid("a step of a job");
    if ((Has("start") && IsUnknown(First({"start"}))) || First({"state"}) == "PENDING")
      return Invalid("it never started");
    Job job{.name = std::string(id),
            .user = std::string(First({"user", "uid"})),
            .account = std::string(First({"account"})),
            .group = std::string(First({"group"}))};
    for (const char* const label : {"account", "partition", "qos"}) {
      if (const absl::string_view value = First({label}); !value.empty())
        job.labels[label] = std::string(value);
    }
    RETURN_IF_ERROR(ReadTimes(job));
    RETURN_IF_ERROR(ReadSize(job));
    return job;
  }

 private:
  bool Has(const char* column) const { return table_.columns_.contains(column); }

  // Of the columns that are there and not empty.
  absl::string_view First(std::initializer_list<const char*> columns) const {
    for (const char* const column : columns) {
      const auto found = table_.columns_.find(column);
      if (found != table_.columns_.end() && !fields_[found->second].empty())
        return fields_[found->second];
    }
    return "";
  }

  // From a list such as "cpu=8,mem=32G,node=1,gres/gpu=2".
  absl::string_view Tracked(absl::string_view name) const {
    for (const char* const column : {"alloctres", "reqtres"}) {
      for (const absl::string_view term : absl::StrSplit(First({column}), ',')) {
        const std::pair<absl::string_view, absl::string_view> sides = absl::StrSplit(term, '=');
        // GPUs may be listed by their model alone.
        if (sides.first == name || absl::StartsWith(sides.first, absl::StrCat(name, ":")))
          return sides.second;
      }
    }
    return "";
  }

  absl::StatusOr<double> RunSeconds() const {
    if (const absl::string_view raw = First({"elapsedraw"}), clock = First({"elapsed"});
        !raw.empty() || !clock.empty()) {
      const std::optional<double> seconds = raw.empty() ? ClockSeconds(clock) : PlainNumber(raw);
      return seconds ? absl::StatusOr<double>(*seconds) : Invalid("Elapsed cannot be read");
    }
    if (IsUnknown(First({"end"}))) return 0;
    const std::optional<double> start = DateSeconds(First({"start"}));
    const std::optional<double> end = DateSeconds(First({"end"}));
    if (!start || !end) return Invalid("Start or End cannot be read");
    return *end - *start;
  }

  absl::Status ReadTimes(Job& job) const {
    if (IsUnknown(First({"submit"}))) return Invalid("no submit time");
    const std::optional<double> submit = DateSeconds(First({"submit"}));
    if (!submit) return Invalid("Submit is not a time such as 2024-05-01T09:30:00");
    ASSIGN_OR_RETURN(job.submit, LoggedSeconds(*submit));
    ASSIGN_OR_RETURN(const double run, RunSeconds());
    ASSIGN_OR_RETURN(job.run, LoggedRunTime(run));

    const absl::string_view limit = First({"timelimit", "timelimitraw"});
    if (limit == "UNLIMITED") {
      job.limit = absl::InfiniteDuration();
    } else if (!IsUnknown(limit) && limit != "Partition_Limit" && limit != "INVALID") {
      const bool in_minutes = First({"timelimit"}).empty();
      const std::optional<double> length = in_minutes ? PlainNumber(limit) : ClockSeconds(limit);
      if (!length) return Invalid("Timelimit cannot be read");
      job.limit = LoggedSeconds(*length * (in_minutes ? 60 : 1)).value_or(absl::InfiniteDuration());
    }
    return absl::OkStatus();
  }

  // 0 if the row does not say.
  absl::StatusOr<double> Count(const char* what, std::initializer_list<const char*> columns,
                               absl::string_view tracked) const {
    // The list is never rounded.
    const absl::string_view text = Tracked(tracked).empty() ? First(columns) : Tracked(tracked);
    const std::optional<double> count = text.empty() ? 0 : ScaledNumber(text, 1);
    if (!count) return Invalid("the number of ", what, " cannot be read");
    return std::round(*count);
  }

  // Of the whole job.
  absl::StatusOr<double> MemoryBytes(double cpus, double nodes) const {
    absl::string_view text = Tracked("mem").empty() ? First({"reqmem"}) : Tracked("mem");
    double times = 1;
    if (absl::ConsumeSuffix(&text, "c")) times = cpus;
    if (absl::ConsumeSuffix(&text, "n")) times = std::max(nodes, 1.0);
    absl::ConsumeSuffix(&text, "?");
    const std::optional<double> bytes = text.empty() ? 0 : ScaledNumber(text, kMebibyte);
    if (!bytes) return Invalid("the memory cannot be read");
    return *bytes * times;
  }

  absl::Status ReadSize(Job& job) const {
    ASSIGN_OR_RETURN(const double cpus, Count("CPUs", {"ncpus", "alloccpus", "reqcpus"}, "cpu"));
    ASSIGN_OR_RETURN(const double nodes,
                     Count("nodes", {"nnodes", "allocnodes", "reqnodes"}, "node"));
    ASSIGN_OR_RETURN(const double gpus, Count("GPUs", {}, "gres/gpu"));
    ASSIGN_OR_RETURN(const double memory, MemoryBytes(cpus, nodes));
    if (cpus == 0) return Invalid("no size");
    double members = nodes;
    if (members == 0) members = gpus > 0 ? 1 : cpus;
    job.members = static_cast<int64_t>(std::min(members, 0x1p53));
    job.cpus = cpus / members;
    job.memory_bytes = memory / members;
    job.gpus = std::ceil(gpus / members);
    return absl::OkStatus();
  }

  const SacctRows& table_;
  std::vector<std::string> fields_;
};

// A title may mention one column, but not two.
bool SacctRows::IsHeader(absl::string_view line) {
  static const RE2 kColumn(
      R"((?i)\b(JobID|JobIDRaw|Submit|Elapsed|ElapsedRaw|NCPUS|AllocCPUS|AllocTRES|JobName|ExitCode)\b)");
  re2::StringPiece rest(line.data(), line.size());
  int columns = 0;
  while (RE2::FindAndConsume(&rest, kColumn)) ++columns;
  return columns > 1 && line.find('=') == absl::string_view::npos &&
         !absl::StrContains(line, "sacct");
}

absl::StatusOr<SacctRows> SacctRows::FromHeader(absl::string_view header) {
  SacctRows rows;
  rows.delimiter_ = DelimiterOf(header);
  if (rows.delimiter_.empty())
    return Invalid("this is sacct's header, but only spaces divide its columns; use sacct -P");
  for (const std::string& name : SplitFields(header, rows.delimiter_)) {
    rows.columns_.try_emplace(absl::AsciiStrToLower(name), rows.names_.size());
    rows.names_.push_back(absl::AsciiStrToLower(name));
  }
  const auto has_any = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names,
                               [&](const char* name) { return rows.columns_.contains(name); });
  };
  std::vector<std::string> missing;
  if (!has_any({"jobid", "jobidraw"})) missing.emplace_back("JobID");
  if (!has_any({"submit"})) missing.emplace_back("Submit");
  if (!has_any({"elapsed", "elapsedraw"}) && !(has_any({"start"}) && has_any({"end"})))
    missing.emplace_back("Elapsed (or Start and End)");
  if (!has_any({"ncpus", "alloccpus", "reqcpus", "alloctres", "reqtres"}))
    missing.emplace_back("NCPUS (or AllocTRES)");
  if (missing.empty()) return rows;
  return Invalid("the header line has no column ", absl::StrJoin(missing, ", "),
                 "; export with `sacct -P -a -X -o "
                 "JobID,User,Account,Partition,Submit,Start,Elapsed,Timelimit,AllocTRES`");
}

absl::StatusOr<Job> SacctRows::Parse(absl::string_view row) const {
  std::vector<std::string> pieces = SplitFields(row, delimiter_);
  // An editor may have taken the tabs off the end of the line.
  if (delimiter_ == "\t" && pieces.size() < names_.size()) pieces.resize(names_.size());
  ASSIGN_OR_RETURN(std::vector<std::string> fields, AssignFields(names_, pieces));
  return Row(*this, std::move(fields)).ToJob();
}

}  // namespace fairshare
