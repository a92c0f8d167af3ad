#include "cli/views.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "api/enum_names.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/text.h"
#include "cli/cells.h"
#include "cli/flags.h"
#include "cli/times.h"

namespace fairshare {
namespace {

using enum Table::Column;

constexpr int kMostRowsInReport = 40;

std::string BoundText(const ProtoAmounts& amounts, const ProtoAmounts& percents,
                      const KindTable& kinds) {
  NamedAmounts absolute = ToMap(amounts);
  std::erase_if(absolute, [&](const auto& entry) { return percents.contains(entry.first); });
  std::vector<std::string> terms;
  if (!absolute.empty()) terms.push_back(kinds.Format(absolute));
  for (const auto& [kind, percent] : ToMap(percents))
    terms.push_back(absl::StrCat(kind, "=", percent, "%"));
  return terms.empty() ? "-" : absl::StrJoin(terms, ",");
}

std::string MoreLine(int left_out) {
  return left_out > 0 ? absl::StrCat("and ", left_out, " more; -o json lists them all\n") : "";
}

std::string FromNow(double time) {
  return Seconds(std::max(0.0, std::round(time - UnixSeconds(absl::Now()))));
}

std::string HoldingsText(const v1::Allocation& allocation, const KindTable& kinds) {
  std::string text = kinds.Format(ToMap(allocation.resources()));
  if (!allocation.devices().empty())
    absl::StrAppend(&text, " devices ", absl::StrJoin(allocation.devices(), ","));
  if (!allocation.ports().empty())
    absl::StrAppend(&text, " ports ", absl::StrJoin(allocation.ports(), ","));
  if (!allocation.volumes().empty())
    absl::StrAppend(&text, " volumes ", absl::StrJoin(allocation.volumes(), ","));
  return text;
}

template <typename Iterator>
std::string SimulatedAppsView(Iterator begin, Iterator end) {
  Table table({{"ID", kNumber},
               {"NAME", kText},
               {"QUEUE", kText},
               {"USER", kText},
               {"STATE", kText},
               {"RUNNING", kNumber},
               {"PENDING", kNumber},
               {"FINISHED", kNumber},
               {"FAILED", kNumber},
               {"PREEMPTED", kNumber},
               {"WAITED", kNumber},
               {"REASON", kText}});
  std::for_each(begin, end, [&](const v1::App& app) {
    table.Add({app.id() == 0 ? "-" : absl::StrCat(app.id()), app.name(), app.queue(), app.user(),
               ShortName(*v1::AppState_descriptor(), app.state()), absl::StrCat(app.running()),
               absl::StrCat(app.pending()), absl::StrCat(app.finished()),
               absl::StrCat(app.failed()), absl::StrCat(app.preempted()),
               app.has_started()
                   ? Seconds(std::round((app.started() - app.submitted()) * 1000) / 1000)
                   : "-",
               app.reason()});
  });
  return table.Render();
}

}  // namespace

std::string QueuesView(const Messages<v1::Queue>& queues, const KindTable& kinds) {
  Columns columns = {
      {"QUEUE", kTree}, {"WEIGHT", kNumber}, {"RUNNING", kNumber}, {"PENDING", kNumber}};
  const std::vector<Kind> shown = AddKindColumns(queues, &v1::Queue::demand, kinds, columns);
  const bool has_history = std::any_of(
      queues.begin(), queues.end(), [](const v1::Queue& queue) { return queue.has_past_usage(); });
  if (has_history) columns.insert(columns.end(), {{"PAST", kNumber}, {"WEIGHT NOW", kNumber}});
  columns.insert(columns.end(), {{"OWED", kNumber}, {"USED/SHARE", kText}});
  return TreeView(queues, &v1::Queue::path, columns, [&](const v1::Queue& queue) {
    Cells cells = {absl::StrCat(queue.weight()), absl::StrCat(queue.running()),
                   absl::StrCat(queue.pending())};
    for (const Kind kind : shown)
      cells.push_back(OutOf(queue.usage(), queue.fair_share(), kind, kinds));
    if (has_history) {
      cells.push_back(queue.has_past_usage() ? absl::StrFormat("%.1f%%", 100 * queue.past_usage())
                                             : "-");
      cells.push_back(absl::StrFormat("%.3g", queue.effective_weight()));
    }
    cells.push_back(OwedCell(queue.owed_hours(), kinds));
    cells.push_back(ShareGauge(queue));
    if (queue.draining()) cells.back() += " draining";
    return cells;
  });
}

std::string OverTimeView(const Messages<v1::Queue>& queues, const Messages<v1::Account>& users,
                         const KindTable& kinds) {
  const auto columns = [](const char* title) -> Columns {
    return {{title, kTree}, {"OWED", kNumber}, {"DELIVERED/DUE", kText}};
  };
  const auto cells_of = [&](const auto& one) {
    return Cells{OwedCell(one.owed_hours(), kinds),
                 DeliveredGauge(one.delivered_hours(), one.due_hours(), kinds)};
  };
  std::string text = TreeView(queues, &v1::Queue::path, columns("QUEUE"), cells_of);
  absl::flat_hash_map<absl::string_view, int> users_by_leaf;
  for (const v1::Account& user : users) ++users_by_leaf[user.queue()];
  Table table(columns("USER"));
  int sharing = 0;
  for (const v1::Account& user : users) {
    if (users_by_leaf[user.queue()] == 1 || ++sharing > kMostRowsInReport) continue;
    Cells cells = cells_of(user);
    cells.insert(cells.begin(), absl::StrCat(user.name(), " in ", user.queue()));
    table.Add(cells);
  }
  if (sharing > 0)
    absl::StrAppend(&text, "\n", table.Render(), MoreLine(sharing - kMostRowsInReport));
  return text;
}

std::string SettingsView(const Messages<v1::Queue>& queues, const KindTable& kinds) {
  return TreeView(
      queues, &v1::Queue::path,
      {{"QUEUE", kTree}, {"WEIGHT", kNumber}, {"POLICY", kText}, {"MIN", kText}, {"MAX", kText}},
      [&](const v1::Queue& queue) {
        return Cells{absl::StrCat(queue.weight()), queue.policy(),
                     BoundText(queue.min(), queue.min_percent(), kinds),
                     BoundText(queue.max(), queue.max_percent(), kinds)};
      });
}

std::string NodeNote(const v1::Node& node, const KindTable& kinds) {
  std::vector<std::string> notes;
  if (!node.fault().empty()) notes.push_back(node.fault());
  if (!node.avoided_by().empty())
    notes.push_back("avoided for " + absl::StrJoin(node.avoided_by(), ", ") +
                    ", whose commands keep failing here");
  if (!node.device_models().empty())
    notes.push_back("GPUs: " + absl::StrJoin(node.device_models(), ", "));
  if (!node.drain_reason().empty()) notes.push_back(node.drain_reason());
  if (node.has_drain_deadline() && node.running() > 0)
    notes.push_back("its work is stopped in " + FromNow(node.drain_deadline()));
  for (const v1::Hold& hold : node.holds())
    notes.push_back(absl::StrCat(hold.preempts() ? "preempts" : "holds", " for app ", hold.app_id(),
                                 " (", hold.app(), "), and waits for ", hold.waits_on()));
  for (const v1::Booking& booking : node.bookings())
    notes.push_back(
        absl::StrCat("booked for ", booking.queue().empty() ? "maintenance" : booking.queue(),
                     " from ", TimeText(booking.from()), " until ", TimeText(booking.until())));
  for (const v1::Reservation& reserved : node.reserved())
    notes.push_back(absl::StrCat(kinds.Format(ToMap(reserved.resources())), " reserved for ",
                                 reserved.queue()));
  if (!node.remark().empty()) notes.push_back(node.remark());
  return absl::StrJoin(notes, "; ");
}

std::string AppsView(const std::vector<const v1::App*>& apps, const KindTable& kinds) {
  Table table({{"ID", kNumber},
               {"NAME", kText},
               {"QUEUE", kText},
               {"USER", kText},
               {"STATE", kText},
               {"RUNNING", kNumber},
               {"PENDING", kNumber},
               {"FINISHED", kNumber},
               {"FAILED", kNumber},
               {"RESOURCES", kText},
               {"NODES", kText},
               {"RAN", kNumber},
               {"REASON", kText}});
  for (const v1::App* const app : apps)
    table.Add({absl::StrCat(app->id()), app->name(), app->queue(), app->user(),
               ShortName(*v1::AppState_descriptor(), app->state()), absl::StrCat(app->running()),
               absl::StrCat(app->pending()), absl::StrCat(app->finished()),
               absl::StrCat(app->failed()), kinds.Format(ToMap(app->resources())), NodesCell(*app),
               RanCell(*app), app->reason()});
  return table.Render();
}

std::string FailuresView(const Messages<v1::Failure>& failures) {
  constexpr size_t kMostLines = 10;
  std::string text;
  for (const v1::Failure& failure : failures) {
    absl::StrAppend(&text, "  ", Printable(failure.text()), "\n");
    if (failure.last_output().empty()) continue;
    const std::vector<std::string> lines = absl::StrSplit(failure.last_output(), '\n');
    for (const std::string& line : absl::MakeSpan(lines).last(std::min(lines.size(), kMostLines)))
      absl::StrAppend(&text, "    | ", line, "\n");
  }
  return text;
}

std::string AllocationsView(const Messages<v1::Allocation>& allocations, const KindTable& kinds) {
  Table table({{"ID", kNumber},
               {"REQUEST", kText},
               {"INDEX", kNumber},
               {"ATTEMPT", kNumber},
               {"NODE", kText},
               {"RESOURCES", kText},
               {"STATE", kText},
               {"RAN", kNumber},
               {"USED", kText},
               {"REASON", kText}});
  for (const v1::Allocation& allocation : allocations) {
    const v1::Notice& notice = allocation.notice();
    const bool is_warned =
        allocation.has_notice() && allocation.state() == v1::ALLOCATION_STATE_RUNNING;
    const std::string reason =
        is_warned
            ? absl::StrCat("to be stopped in ", FromNow(notice.deadline()), " ", notice.text())
            : allocation.cause();
    const double from = allocation.has_started() ? allocation.started() : allocation.granted();
    const double until = allocation.has_ended() ? allocation.ended() : UnixSeconds(absl::Now());
    table.Add({absl::StrCat(allocation.id()), allocation.request(),
               absl::StrCat(allocation.index()), absl::StrCat(allocation.attempt()),
               allocation.node(), HoldingsText(allocation, kinds),
               ShortName(*v1::AllocationState_descriptor(), allocation.state()),
               Seconds(std::max(0.0, until - from)),
               allocation.has_use() ? UseText(allocation.use()) : "-", reason});
  }
  return table.Render();
}

std::string NodesView(const Messages<v1::Node>& nodes, const KindTable& kinds) {
  Columns columns = {{"NAME", kText}, {"STATE", kText}, {"RUNNING", kNumber}};
  const std::vector<Kind> shown = AddKindColumns(nodes, &v1::Node::capacity, kinds, columns);
  columns.insert(
      columns.end(),
      {{"HELD", kText}, {"IDLE", kNumber}, {"ADDRESS", kText}, {"LABELS", kText}, {"NOTE", kText}});
  Table table(columns);
  for (const v1::Node& node : nodes) {
    Cells cells = {node.name(), ShortName(*v1::NodeState_descriptor(), node.state()),
                   absl::StrCat(node.running())};
    for (const Kind kind : shown)
      cells.push_back(OutOf(node.usage(), node.capacity(), kind, kinds));
    cells.push_back(node.held().empty() ? "-" : kinds.Format(ToMap(node.held())));
    cells.push_back(node.has_idle_seconds() ? Seconds(std::floor(node.idle_seconds())) : "-");
    cells.push_back(node.address().empty() ? "-" : node.address());
    cells.push_back(absl::StrJoin(ToMap(node.labels()), ",", absl::PairFormatter("=")));
    cells.push_back(NodeNote(node, kinds));
    table.Add(cells);
  }
  return table.Render();
}

std::string DemandView(const Messages<v1::UnmetDemand>& demand, const KindTable& kinds) {
  Table table({{"ALLOCATIONS", kNumber},
               {"GANG", kNumber},
               {"RESOURCES", kText},
               {"WAITS FOR", kText},
               {"NEEDS", kText}});
  for (const v1::UnmetDemand& shape : demand) {
    std::vector<std::string> needs;
    if (!shape.selector().empty()) needs.push_back(SelectorCell(shape.selector()));
    if (!shape.same_label().empty()) needs.push_back("one " + shape.same_label());
    if (shape.ports() > 0) needs.push_back(Counted(shape.ports(), "port"));
    for (const std::string& volume : shape.volumes()) needs.push_back("volume " + volume);
    table.Add({absl::StrCat(shape.allocations()),
               shape.gang_size() > 1 ? absl::StrCat(shape.gang_size()) : "-",
               kinds.Format(ToMap(shape.resources())), shape.lacks(), absl::StrJoin(needs, ", ")});
  }
  return table.Render();
}

std::string AppLine(const v1::App& app) {
  return Printable(absl::StrCat("app ", app.id(), " (", app.name(),
                                app.state() == v1::APP_STATE_FAILED ? ") has " : ") is ",
                                ShortName(*v1::AppState_descriptor(), app.state()), " in ",
                                app.queue(), ": ", app.running(), " running, ", app.pending(),
                                " pending")) +
         "\n";
}

std::string ExplanationView(const v1::App& app, const Messages<v1::Reason>& reasons,
                            const Messages<v1::Failure>& failures) {
  std::string text = AppLine(app) + FailuresView(failures);
  const bool needs_own_reason = failures.empty() || app.state() == v1::APP_STATE_CANCELLED;
  if (needs_own_reason && (reasons.empty() || app.has_ended()))
    text += (app.reason().empty() ? "Nothing is waiting." : Printable(app.reason())) + "\n";
  std::string request;
  for (const v1::Reason& reason : reasons) {
    if (std::exchange(request, reason.request()) != reason.request())
      absl::StrAppend(&text, "request ", Printable(request), ":\n");
    absl::StrAppend(&text, "  ", Printable(reason.text()),
                    "\n    to change that: ", Printable(reason.remedy()), "\n");
  }
  return text;
}

std::string SummaryView(const v1::Summary& summary, const KindTable& kinds) {
  std::vector<std::string> utilization;
  for (const auto& [kind, part] : ToMap(summary.utilization_by_kind())) {
    utilization.push_back(absl::StrFormat("%s %.1f%%", kind, 100 * part));
  }
  std::string preempted;
  if (summary.preempted() > 0) {
    const std::optional<Kind> kind = LeadingKind(summary.preempted_hours(), kinds);
    const std::string lost =
        kind ? absl::StrCat(", after ", AmountCell(summary.preempted_hours(), *kind, kinds), " ",
                            kinds.name(*kind), "-h")
             : "";
    preempted = absl::StrCat(" (", summary.preempted(), " preempted", lost, ")");
  }
  return absl::StrFormat(
      "%s and %s%s in %s. Utilization: %s.\nWait to start: mean %s, longest %s%s. Bounded "
      "slowdown: "
      "%.2f.\n",
      Counted(summary.apps(), "app"), Counted(summary.granted(), "grant"), preempted,
      Seconds(summary.duration()),
      utilization.empty() ? "no nodes" : absl::StrJoin(utilization, ", "),
      Seconds(summary.mean_wait()), Seconds(summary.max_wait()),
      (summary.never_started() > 0 ? absl::StrCat("; ", summary.never_started(), " never started")
                                   : "") +
          (summary.rejected() > 0 ? absl::StrCat("; ", summary.rejected(), " rejected") : ""),
      summary.bounded_slowdown());
}

std::string ReportView(const v1::Report& report, const KindTable& kinds) {
  const int shown = std::min(report.apps_size(), kMostRowsInReport);
  std::string text = QueuesView(report.queues(), kinds) + "\n";
  if (!report.queues().empty() && !report.queues(0).due_hours().empty())
    text += OverTimeView(report.queues(), report.users(), kinds) + "\n";
  if (shown > 0) text += SimulatedAppsView(report.apps().begin(), report.apps().begin() + shown);
  text += MoreLine(report.apps_size() - shown);
  return text + (shown > 0 ? "\n" : "") + SummaryView(report.summary(), kinds);
}

}  // namespace fairshare
