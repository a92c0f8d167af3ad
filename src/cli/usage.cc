#include <iostream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "api/enum_names.h"
#include "api/specs.h"
#include "api/usage_rows.h"
#include "base/duration.h"
#include "base/queue_path.h"
#include "base/text.h"
#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/table.h"
#include "cli/times.h"
#include "fairshare/v1/report.pb.h"
#include "fairshare/v1/usage_service.pb.h"

namespace fairshare {
namespace {

struct UsageFlags : QueryFlags {
  std::optional<absl::Time> since;
  std::optional<absl::Time> until;
  v1::ReportUsageRequest request;
  bool records = false;
};

// The first `text_columns` hold text, and the rest numbers.
std::string Render(const TextRows& rows, size_t text_columns, bool csv) {
  if (csv) return ToCsv(rows, text_columns);
  Columns columns;
  for (const std::string& heading : rows.front())
    columns.emplace_back(absl::AsciiStrToUpper(heading), columns.size() < text_columns
                                                             ? Table::Column::kText
                                                             : Table::Column::kNumber);
  Table table(columns);
  for (size_t i = 1; i < rows.size(); ++i) table.Add(rows[i]);
  return table.Render();
}

std::string Stamp(double seconds) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::UnixEpoch() + absl::Seconds(seconds),
                          absl::UTCTimeZone());
}

std::string RecordsView(const v1::UsageReport& report, const KindTable& kinds, bool csv) {
  TextRows rows = {{"app", "user", "queue", "node", "granted", "ended", "end_reason", "app_id",
                    "allocation_id", "exit_code"}};
  std::set<std::string> used;
  for (const v1::UsageRecord& record : report.records()) {
    for (const auto& [kind, amount] : record.resources()) used.insert(kind);
  }
  rows[0].insert(rows[0].end(), used.begin(), used.end());
  for (const v1::UsageRecord& record : report.records()) {
    rows.push_back(
        {record.app(), record.user(), record.queue(), record.node(), Stamp(BilledFrom(record)),
         record.has_ended() ? Stamp(record.ended()) : "",
         WasMoved(record) ? "moved" : ShortName(*v1::EndReason_descriptor(), record.end_reason()),
         absl::StrCat(record.app_id()), absl::StrCat(record.allocation_id()),
         absl::StrCat(record.exit_code())});
    NamedAmounts amounts = ToMap(record.resources());
    for (const std::string& kind : used)
      rows.back().push_back(
          FormatAmount(amounts[kind], !csv && InBytes(kinds, kind) ? Unit::kBytes : Unit::kCount));
  }
  return Render(rows, 7, csv);
}

absl::Status AddRecords(const v1::ReportUsageRequest& request, Client& client,
                        v1::UsageReport& report) {
  const std::string top = QueueKey(FromRoot(request.queue().empty() ? "root" : request.queue()));
  RETURN_IF_ERROR(client
                      .ReadUsage(report.since(),
                                 [&](const v1::UsageRecord& record) {
                                   if (BilledFrom(record) < report.until() &&
                                       IsUnder(record.queue(), top) &&
                                       (request.user().empty() || request.user() == record.user()))
                                     *report.add_records() = record;
                                 })
                      .status());
  std::sort(report.mutable_records()->pointer_begin(), report.mutable_records()->pointer_end(),
            [](const v1::UsageRecord* a, const v1::UsageRecord* b) {
              return std::pair(a->allocation_id(), BilledFrom(*a)) <
                     std::pair(b->allocation_id(), BilledFrom(*b));
            });
  return absl::OkStatus();
}

absl::Status Usage(const UsageFlags& flags) {
  v1::ReportUsageRequest request = flags.request;
  if (flags.since) request.set_since(std::max(0.0, UnixSeconds(*flags.since)));
  if (flags.until) request.set_until(UnixSeconds(*flags.until));
  if (flags.until && *flags.until <= flags.since.value_or(absl::Now() - absl::Hours(30 * 24)))
    return WrongUsage("--until must be later than --since");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  ASSIGN_OR_RETURN(auto response, client.Call<v1::ReportUsageResponse>(request));
  v1::UsageReport& report = *response.mutable_report();
  if (flags.records) RETURN_IF_ERROR(AddRecords(request, client, report));
  const bool csv = flags.output.is_csv();
  if (flags.output.is_table() || csv)
    (csv ? std::cerr : std::cout) << Printable(report.heading()) << "\n";
  flags.output.Print(report, [&]() -> std::string {
    if (report.usage().empty() && !csv) return "";
    return flags.records ? RecordsView(report, kinds, csv)
                         : Render(UsageRows(report, kinds, csv), report.by_size(), csv);
  });
  return absl::OkStatus();
}

}  // namespace

void AddUsage(CliCommand& root) {
  const auto flags = std::make_shared<UsageFlags>();
  v1::ReportUsageRequest& request = flags->request;
  const auto moment = [](bool through) {
    return [through](const std::string& text) {
      return ParsePastTime(text, absl::UTCTimeZone(), through);
    };
  };
  CliCommand command =
      root.Add("usage", "Report resource-hours by user, queue, label or month",
               {"fairshare usage --month 2026-12 --queue research --by user,label:project",
                "fairshare usage --since 2026-01-01 --until 2026-01-31 --records -o csv"});
  command.Option("--month", "YYYY-MM", *request.mutable_month(), "A whole month, in UTC")
      .Option("--since", "WHEN", Into(flags->since, moment(false)),
              "A time ago, or a date in UTC (30d)")
      .Option("--until", "WHEN", Into(flags->until, moment(true)),
              "The same; a date includes that day (now)")
      .Options("--by", "KEY,...", IntoNames(*request.mutable_by()),
               "Any of user (default), queue, month, day and label:KEY")
      .Option("-q,--queue", "PATH", *request.mutable_queue(),
              "Only what was used in or below this queue")
      .Option("-u,--user", "NAME", *request.mutable_user(), "Only this user's")
      .Flag("--records", flags->records, "List every allocation instead of totals");
  flags->output.AllowCsv();
  flags->AddTo(command);
  command.Run([flags] { return Usage(*flags); });
}

}  // namespace fairshare
