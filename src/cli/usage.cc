#include <iostream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "api/enum_names.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/table.h"
#include "fairshare/v1/report.pb.h"

namespace fairshare {
namespace {

using Rows = std::vector<std::vector<std::string>>;  // The first has the headings.

struct UsageFlags : QueryFlags {
  absl::Time now = absl::Now();
  absl::Time since = now - absl::Hours(30 * 24);
  absl::Time until = now;
  bool by_queue = false;
  bool records = false;
};

absl::StatusOr<absl::Time> ParseMoment(const std::string& text) {
  if (absl::CivilDay day; text.size() == 10 && absl::ParseCivilTime(text, &day))
    return absl::FromCivil(day, absl::UTCTimeZone());
  const absl::StatusOr<absl::Duration> ago = ParseDuration(text);
  if (!ago.ok())
    return Invalid(Quoted(text),
                   " is neither a time ago, such as 30d, nor a date, such as 2026-01-31");
  return absl::Now() - *ago;
}

// A spreadsheet would run a cell that starts like a formula, even in quotes.
std::string CsvText(const std::string& text) {
  const absl::string_view start = absl::StripLeadingAsciiWhitespace(text).substr(0, 1);
  const bool is_formula = start.find_first_of("=+-@") == 0;
  return absl::StrCat("\"", is_formula ? "'" : "", absl::StrReplaceAll(text, {{"\"", "\"\""}}),
                      "\"");
}

// The first `text_columns` hold text, and the rest numbers.
std::string Render(const Rows& rows, size_t text_columns, bool csv) {
  if (csv) {
    std::string text;
    for (std::vector<std::string> row : rows) {
      for (size_t i = 0; i < (text.empty() ? row.size() : text_columns); ++i)
        row[i] = CsvText(row[i]);
      absl::StrAppend(&text, absl::StrJoin(row, ","), "\r\n");
    }
    return text;
  }
  std::vector<std::pair<std::string, Table::Column>> columns;
  for (const std::string& heading : rows.front()) {
    columns.emplace_back(absl::AsciiStrToUpper(heading), columns.size() < text_columns
                                                             ? Table::Column::kText
                                                             : Table::Column::kNumber);
  }
  Table table(columns);
  for (size_t i = 1; i < rows.size(); ++i) table.Add(rows[i]);
  return table.Render();
}

bool InBytes(const KindTable& kinds, const std::string& name) {
  return kinds.unit(kinds.Find(name).value_or(kCpu)) == Unit::kBytes;
}

std::string TotalsView(const v1::UsageReport& report, const KindTable& kinds,
                       const UsageFlags& flags) {
  std::set<std::string> used;
  for (const v1::UsageTotal& total : report.usage()) {
    for (const auto& [kind, hours] : total.resource_hours()) used.insert(kind);
  }
  Rows rows = {{flags.by_queue ? "queue" : "user", "allocations"}};
  for (const std::string& kind : used)
    rows[0].push_back(kind + (InBytes(kinds, kind) ? "_gib_hours" : "_hours"));
  for (const v1::UsageTotal& total : report.usage()) {
    rows.push_back({total.name(), absl::StrCat(total.allocations())});
    NamedAmounts hours = ToMap(total.resource_hours());
    for (const std::string& kind : used) {
      rows.back().push_back(absl::StrFormat("%.*f", flags.output.is_csv() ? 6 : 3,
                                            hours[kind] / (InBytes(kinds, kind) ? 0x1p30 : 1)));
    }
  }
  return Render(rows, 1, flags.output.is_csv());
}

std::string Stamp(double seconds) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::UnixEpoch() + absl::Seconds(seconds),
                          absl::UTCTimeZone());
}

bool WasMoved(const v1::UsageRecord& record) {
  return record.has_ended() && record.end_reason() == v1::END_REASON_UNSPECIFIED;
}

std::string RecordsView(const v1::UsageReport& report, const KindTable& kinds, bool csv) {
  Rows rows = {{"app", "user", "queue", "node", "granted", "ended", "end_reason", "app_id",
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

absl::Status Usage(const UsageFlags& flags) {
  if (flags.until <= flags.since) return WrongUsage("--until must be later than --since");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  v1::UsageReport report;
  report.set_since(std::max(0.0, UnixSeconds(flags.since)));
  report.set_until(UnixSeconds(flags.until));
  std::map<std::string, v1::UsageTotal> totals;
  const auto add = [&](const v1::UsageRecord& record) {
    if (BilledFrom(record) > report.until()) return;
    if (flags.records) *report.add_records() = record;
    const double end =
        std::min(record.has_ended() ? record.ended() : UnixSeconds(flags.now), report.until());
    const double hours = std::max(0.0, end - std::max(BilledFrom(record), report.since())) / 3600;
    v1::UsageTotal& total = totals[flags.by_queue ? record.queue() : record.user()];
    if (flags.by_queue || !WasMoved(record)) total.set_allocations(total.allocations() + 1);
    for (const auto& [kind, amount] : record.resources())
      (*total.mutable_resource_hours())[kind] += amount * hours;
  };
  ASSIGN_OR_RETURN(const double complete_since, client.ReadUsage(report.since(), add));
  if (complete_since > report.since()) {
    std::cerr << "fairshare: records from before " << Stamp(complete_since)
              << " have been dropped, so this is complete only from then\n";
    report.set_since(complete_since);
  }
  for (auto& [name, total] : totals) {
    total.set_name(name);
    *report.add_usage() = std::move(total);
  }
  std::sort(report.mutable_records()->pointer_begin(), report.mutable_records()->pointer_end(),
            [](const v1::UsageRecord* a, const v1::UsageRecord* b) {
              return std::pair(a->allocation_id(), BilledFrom(*a)) <
                     std::pair(b->allocation_id(), BilledFrom(*b));
            });
  flags.output.Print(report, [&] {
    return flags.records ? RecordsView(report, kinds, flags.output.is_csv())
                         : TotalsView(report, kinds, flags);
  });
  return absl::OkStatus();
}

}  // namespace

void AddUsage(CliCommand& root) {
  const auto flags = std::make_shared<UsageFlags>();
  const auto by_queue = [](const std::string& text) -> absl::StatusOr<bool> {
    if (text == "user" || text == "queue") return text == "queue";
    return Invalid(Quoted(text), " is not user or queue");
  };
  CliCommand command =
      root.Add("usage", "Report resource-hours by user or queue",
               {"fairshare usage --since 30d --by queue",
                "fairshare usage --since 2026-01-01 --until 2026-02-01 --records -o csv"});
  command
      .Option("--since", "WHEN", Into(flags->since, ParseMoment),
              "A time ago, or a date in UTC (30d)")
      .Option("--until", "WHEN", Into(flags->until, ParseMoment),
              "The same; a date means its start (now)")
      .Option("--by", "WHAT", Into(flags->by_queue, by_queue), "user (default) or queue")
      .Flag("--records", flags->records, "List every allocation instead of totals");
  flags->output.AllowCsv();
  flags->AddTo(command);
  command.Run([flags] { return Usage(*flags); });
}

}  // namespace fairshare
