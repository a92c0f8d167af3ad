#include "store/history/usage_report.h"

#include <cmath>
#include <map>

#include "absl/strings/str_join.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/queue_path.h"
#include "base/status.h"
#include "store/history/indexer.h"

namespace fairshare {

namespace {

constexpr absl::string_view kLabelPrefix = "label:";
constexpr size_t kMostReportRows = 100'000;

std::string UtcText(const char* format, double time) {
  return absl::FormatTime(format, TimeAt(time), absl::UTCTimeZone());
}

absl::Status ReadPeriod(const v1::ReportUsageRequest& request, absl::Time now,
                        v1::UsageReport& report) {
  RETURN_IF_ERROR(TimeFromSeconds("since", request.since()).status());
  RETURN_IF_ERROR(TimeFromSeconds("until", request.until()).status());
  report.set_until(request.has_until() ? request.until() : UnixSeconds(now));
  report.set_since(request.has_since() ? request.since() : UnixSeconds(now - absl::Hours(30 * 24)));
  if (!request.month().empty()) {
    absl::CivilMonth month;
    if (request.has_since() || request.has_until())
      return Invalid("give a month, or since and until, but not both");
    if (!absl::ParseCivilTime(request.month(), &month) || month.year() < 1970 ||
        month.year() >= 2200)
      return Invalid(Quoted(request.month()), " is not a month, such as 2026-12");
    report.set_since(UnixSeconds(absl::FromCivil(month, absl::UTCTimeZone())));
    report.set_until(UnixSeconds(absl::FromCivil(month + 1, absl::UTCTimeZone())));
  }
  return report.until() > report.since() ? absl::OkStatus()
                                         : Invalid("the period must end after it begins");
}

absl::Status ReadKeys(const v1::ReportUsageRequest& request, v1::UsageReport& report) {
  constexpr int kMostKeys = 8;
  if (request.by_size() > kMostKeys)
    return Invalid("a report can be split by ", kMostKeys, " keys at most");
  for (const std::string& key : request.by()) {
    const bool is_label = absl::StartsWith(key, kLabelPrefix) && key.size() > kLabelPrefix.size();
    if (!is_label && key != "user" && key != "queue" && key != "month" && key != "day")
      return Invalid(Quoted(key), " is not user, queue, month, day or label:KEY");
    if (std::ranges::count(report.by(), key) > 0) return Invalid(Quoted(key), " is given twice");
    report.add_by(key);
  }
  if (report.by().empty()) report.add_by("user");
  return absl::OkStatus();
}

std::string HeadingOf(const v1::ReportUsageRequest& request, const v1::UsageReport& report,
                      bool is_cut) {
  const auto moment = [](double time) {
    return UtcText(std::fmod(time, kSecondsPerDay) == 0 ? "%Y-%m-%d" : "%Y-%m-%d %H:%M", time);
  };
  const bool ends_a_day = std::fmod(report.until(), kSecondsPerDay) == 0;
  return absl::StrCat(report.usage().empty() ? "Nothing was used" : "Usage",
                      request.user().empty() ? "" : " by " + request.user(),
                      request.queue().empty() ? "" : " in " + FromRoot(request.queue()), " from ",
                      moment(report.since()),
                      ends_a_day ? " through " + moment(report.until() - kSecondsPerDay)
                                 : " to " + moment(report.until()),
                      ", UTC.", is_cut ? " Earlier records have been dropped." : "");
}

class UsageTally {
 public:
  UsageTally(const v1::ReportUsageRequest& request, v1::UsageReport& report)
      : report_(report),
        user_(request.user()),
        queue_(QueueKey(FromRoot(request.queue().empty() ? "root" : request.queue()))) {}

  bool has_room() const { return rows_.size() <= kMostReportRows; }

  void AddRun(const v1::UsageRecord& run, double end) {
    if (BilledFrom(run) >= report_.until() || end < report_.since() || !IsWanted(run)) return;
    const double first = std::max(BilledFrom(run), report_.since());
    end = std::clamp(end, first, report_.until());
    v1::UsageTotal whole;
    AddHours(run, end - first, whole);
    AddTo(*report_.mutable_total(), whole, !WasMoved(run));
    for (double from = first; has_room();) {
      const double until = std::min(end, NextBoundary(from));
      v1::UsageTotal piece;
      AddHours(run, until - from, piece);
      AddTo(rows_[KeysOf(run, from)], piece, IsCounted(run));
      if (until >= end) break;
      from = until;
    }
  }

  // `whose` has only the user, the queue, the labels and whether it was moved.
  void AddDay(int64_t day, const v1::UsageRecord& whose, const v1::UsageTotal& total) {
    if (!IsWanted(whose)) return;
    AddTo(*report_.mutable_total(), total, !WasMoved(whose));
    AddTo(rows_[KeysOf(whose, static_cast<double>(day) * kSecondsPerDay)], total, IsCounted(whose));
  }

  void Finish() {
    report_.mutable_total()->set_name("total");
    for (auto& [keys, total] : rows_) {
      total.set_name(absl::StrJoin(keys, " "));
      total.mutable_keys()->Assign(keys.begin(), keys.end());
      report_.add_usage()->Swap(&total);
    }
  }

 private:
  static void AddTo(v1::UsageTotal& total, const v1::UsageTotal& more, bool is_counted) {
    AddTotal(more, total);
    if (!is_counted) total.set_allocations(total.allocations() - more.allocations());
  }

  bool IsBy(const char* key) const { return std::ranges::count(report_.by(), key) > 0; }
  // An allocation that was moved is one in each queue, and otherwise one in all.
  bool IsCounted(const v1::UsageRecord& run) const { return !WasMoved(run) || IsBy("queue"); }
  bool IsWanted(const v1::UsageRecord& run) const {
    return (user_.empty() || run.user() == user_) && IsUnder(run.queue(), queue_);
  }

  double NextBoundary(double time) const {
    if (IsBy("day")) return (std::floor(time / kSecondsPerDay) + 1) * kSecondsPerDay;
    if (!IsBy("month")) return report_.until();
    return UnixSeconds(absl::FromCivil(absl::ToCivilMonth(TimeAt(time), absl::UTCTimeZone()) + 1,
                                       absl::UTCTimeZone()));
  }

  std::vector<std::string> KeysOf(const v1::UsageRecord& run, double time) const {
    std::vector<std::string> keys;
    for (const std::string& key : report_.by()) {
      if (key == "user" || key == "queue") {
        keys.push_back(key == "user" ? run.user() : run.queue());
      } else if (key == "month" || key == "day") {
        const absl::CivilDay day = absl::CivilDay() + static_cast<int64_t>(time / kSecondsPerDay);
        keys.push_back(key == "day" ? absl::FormatCivilTime(day)
                                    : absl::FormatCivilTime(absl::CivilMonth(day)));
      } else {
        const auto label = run.labels().find(key.substr(kLabelPrefix.size()));
        keys.push_back(label == run.labels().end() ? "" : label->second);
      }
    }
    return keys;
  }

  v1::UsageReport& report_;
  std::string user_;
  std::string queue_;
  std::map<std::vector<std::string>, v1::UsageTotal> rows_;
};

absl::Status TallyStored(Database& history, double since, double until, UsageTally& tally) {
  const auto add_run = [&](const Database::Row& row) {
    if (v1::UsageRecord run; row.Parse(0, run)) tally.AddRun(run, run.ended());
    return tally.has_room();
  };
  RETURN_IF_ERROR(
      history.Run("SELECT record FROM runs WHERE spans = 1 AND until >= ? AND since < ?",
                  {since, until}, add_run));
  const double first_day = std::ceil(since / kSecondsPerDay);
  const double end_day = std::max(first_day, std::floor(until / kSecondsPerDay));
  for (const auto& [from, to] :
       {std::pair(since, first_day * kSecondsPerDay),
        std::pair(end_day * kSecondsPerDay, std::ceil(until / kSecondsPerDay) * kSecondsPerDay)})
    RETURN_IF_ERROR(
        history.Run("SELECT record FROM runs WHERE spans = 0 AND until >= ? AND until < ?",
                    {from, to}, add_run));
  return history.Run(
      "SELECT day, user, queue, labels, moved, record FROM days WHERE day >= ? AND day < ?",
      {static_cast<int64_t>(first_day), static_cast<int64_t>(end_day)},
      [&](const Database::Row& row) {
        v1::UsageRecord whose;
        row.Parse(3, whose);
        whose.set_user(std::string(row.Bytes(1)));
        whose.set_queue(std::string(row.Bytes(2)));
        if (row.Integer(4) != 0) whose.set_ended(0);
        if (v1::UsageTotal total; row.Parse(5, total)) tally.AddDay(row.Integer(0), whose, total);
        return tally.has_room();
      });
}

}  // namespace

void AddHours(const v1::UsageRecord& run, double seconds, v1::UsageTotal& total) {
  total.set_allocations(total.allocations() + 1);
  for (const auto& [kind, amount] : run.resources())
    (*total.mutable_resource_hours())[kind] += amount * seconds / 3600;
}

void AddTotal(const v1::UsageTotal& more, v1::UsageTotal& total) {
  total.set_allocations(total.allocations() + more.allocations());
  for (const auto& [kind, hours] : more.resource_hours())
    (*total.mutable_resource_hours())[kind] += hours;
}

absl::Status VisitRuns(Database& history, double since,
                       absl::FunctionRef<bool(const v1::UsageRecord&)> visit) {
  return history.Run("SELECT record FROM runs WHERE spans IN (0, 1) AND until >= ?", {since},
                     [&](const Database::Row& row) {
                       v1::UsageRecord run;
                       if (!row.Parse(0, run)) return true;
                       // Its output is not for everybody.
                       run.DiscardUnknownFields();
                       return visit(run);
                     });
}

bool HasEndedSince(Database& history, const v1::UsageRecord& running) {
  bool found = false;
  history
      .Run("SELECT 1 FROM runs WHERE app = ? AND allocation = ? AND since >= ?",
           {static_cast<int64_t>(running.app_id()), static_cast<int64_t>(running.allocation_id()),
            BilledFrom(running)},
           [&](const Database::Row& /*row*/) { return found = true; })
      .IgnoreError();
  return found;
}

absl::StatusOr<v1::UsageReport> ReportUsage(const v1::ReportUsageRequest& request,
                                            const UsageSources& sources) {
  v1::UsageReport report;
  RETURN_IF_ERROR(ReadPeriod(request, sources.now, report));
  RETURN_IF_ERROR(ReadKeys(request, report));
  const bool is_cut = UnixSeconds(sources.complete_since) > report.since();
  if (is_cut) report.set_since(std::min(UnixSeconds(sources.complete_since), report.until()));
  UsageTally tally(request, report);
  RETURN_IF_ERROR(TallyStored(sources.history, report.since(), report.until(), tally));
  for (const v1::UsageRecord& run : sources.running) {
    if (!HasEndedSince(sources.history, run)) tally.AddRun(run, UnixSeconds(sources.now));
  }
  if (!tally.has_room())
    return Invalid("the report has more than the limit of ", kMostReportRows,
                   " rows; split it by fewer keys");
  tally.Finish();
  report.set_heading(HeadingOf(request, report, is_cut));
  return report;
}

}  // namespace fairshare
