#include "store/history/lookups.h"

#include <limits>
#include <map>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/queue_path.h"
#include "base/ranges.h"
#include "base/text.h"
#include "fairshare/store/v1/records.pb.h"
#include "scheduler/inspect/causes.h"

namespace fairshare {

namespace {

static_assert(v1::APP_STATE_FINISHED == 3 && v1::APP_STATE_FAILED == 4 &&
              v1::APP_STATE_CANCELLED == 5);

struct FailureGroup {
  std::set<int64_t> indexes;
  std::set<std::string> nodes;
  int64_t count = 0;
  bool is_follow_on = false;  // Another member's failure stopped it.
  std::string last_output;
};

std::string CauseOfRun(const v1::UsageRecord& run) {
  return run.cause().empty() ? CauseOf(static_cast<EndReason>(run.end_reason()), run.exit_code())
                             : run.cause();
}

v1::Failure ToFailure(const std::string& request, const std::string& cause,
                      const FailureGroup& group) {
  constexpr size_t kMostRanges = 50;
  constexpr int kMostNodes = 16;
  v1::Failure failure;
  failure.set_cause(cause);
  failure.set_request(request);
  failure.set_count(group.count);
  RangeList list(kMostRanges);
  for (const int64_t index : group.indexes) list.Add(index);
  failure.set_indexes(list.Text());
  for (auto node = group.nodes.begin();
       node != group.nodes.end() && failure.nodes_size() < kMostNodes; ++node)
    failure.add_nodes(*node);
  const std::string nodes = CompressNames({failure.nodes().begin(), failure.nodes().end()}) +
                            (group.nodes.size() > kMostNodes ? " and others" : "");
  failure.set_text(group.count == 1
                       ? absl::StrCat("index ", failure.indexes(), " on ", nodes, " ", cause)
                       : absl::StrCat(group.count, " indexes (", failure.indexes(), ") on ", nodes,
                                      ": each ", cause));
  std::vector<std::string> lines =
      absl::StrSplit(absl::StripTrailingAsciiWhitespace(group.last_output), '\n');
  // A progress bar redraws its line, and only its last state counts.
  for (std::string& line : lines) {
    absl::StripTrailingAsciiWhitespace(&line);
    line = Printable(absl::StrReplaceAll(line.substr(line.rfind('\r') + 1), {{"\t", "    "}}));
  }
  failure.set_last_output(absl::StrJoin(lines, "\n"));
  return failure;
}

struct AppQuery {
  std::string sql;
  std::vector<Database::Value> values;
};

// A page token is the end and the id of the last app that has been listed.
absl::StatusOr<AppQuery> QueryFor(const v1::ListHistoryRequest& request, const std::string& queue) {
  std::set<int> states(request.states().begin(), request.states().end());
  if (states.empty())
    states = {v1::APP_STATE_FINISHED, v1::APP_STATE_FAILED, v1::APP_STATE_CANCELLED};
  if (*states.begin() < v1::APP_STATE_FINISHED || *states.rbegin() > v1::APP_STATE_CANCELLED)
    return Invalid(
        "history has only finished, failed and cancelled apps; `fairshare apps` lists the others");
  if (request.page_size() < 0) return Invalid("page_size is negative: ", request.page_size());
  RETURN_IF_ERROR(TimeFromSeconds("since", request.since()).status());
  RETURN_IF_ERROR(TimeFromSeconds("until", request.until()).status());
  double until = request.has_until() ? request.until() : std::numeric_limits<double>::max();
  int64_t last_id = 0;
  const std::pair<std::string, std::string> token = absl::StrSplit(request.page_token(), ' ');
  if (!request.page_token().empty() &&
      (!absl::SimpleAtod(token.first, &until) || !absl::SimpleAtoi(token.second, &last_id)))
    return Invalid("page_token ", Quoted(request.page_token()), " is not from an earlier page");
  AppQuery query{"", {request.since(), until, last_id}};
  const char* index = "state";
  const auto require = [&](const char* column, const std::string& value, const char* term) {
    if (value.empty()) return;
    index = column;
    query.values.emplace_back(value);
    query.sql += absl::StrReplaceAll(term, {{"?", absl::StrCat("?", query.values.size())}});
  };
  // The last of these is the most selective.
  require("queue", queue,
          " AND queue IN (SELECT path FROM queues WHERE path = ? OR (path > ? || '.' AND path < ? "
          "|| '/'))");
  require("user", request.user(), " AND user = ?");
  require("name", request.name(), " AND name = ?");
  query.sql = absl::StrCat(
      "SELECT id, ended FROM apps INDEXED BY apps_by_", index, " WHERE state IN (",
      absl::StrJoin(states, ","), ") AND ended >= ?1 AND ended <= ?2 AND (ended < ?2 OR id < ?3)",
      query.sql, " ORDER BY ended DESC, id DESC LIMIT ", limits::kPageSize + 1);
  return query;
}

}  // namespace

void UseSum::Add(const v1::Use& more, double seconds) {
  if (more.has_cpu_seconds()) use.set_cpu_seconds(use.cpu_seconds() + more.cpu_seconds());
  if (more.has_peak_memory()) use.set_peak_memory(std::max(use.peak_memory(), more.peak_memory()));
  if (more.has_peak_gpu_memory())
    use.set_peak_gpu_memory(std::max(use.peak_gpu_memory(), more.peak_gpu_memory()));
  if (!more.has_gpu_utilization() || seconds <= 0) return;
  use.set_gpu_utilization((use.gpu_utilization() * gpu_seconds + more.gpu_utilization() * seconds) /
                          (gpu_seconds + seconds));
  gpu_seconds += seconds;
}

absl::StatusOr<UseSum> UseOf(Database& history, uint64_t app) {
  UseSum sum;
  RETURN_IF_ERROR(history.Run("SELECT record, gpu_seconds FROM uses WHERE app = ?",
                              {static_cast<int64_t>(app)}, [&](const Database::Row& row) {
                                sum.gpu_seconds = row.Real(1);
                                return row.Parse(0, sum.use);
                              }));
  return sum;
}

absl::StatusOr<v1::GetAppResponse> FindEndedApp(Database& history, uint64_t app) {
  v1::GetAppResponse whole;
  RETURN_IF_ERROR(history.Run("SELECT record FROM apps WHERE id = ?", {static_cast<int64_t>(app)},
                              [&](const Database::Row& row) { return row.Parse(0, whole); }));
  if (!whole.has_app()) return NotFound("there is no app ", app);
  return whole;
}

absl::Status ListEndedApps(Database& history, const v1::ListHistoryRequest& request,
                           v1::ListHistoryResponse& response) {
  const std::string queue = request.queue().empty() ? "" : QueueKey(FromRoot(request.queue()));
  ASSIGN_OR_RETURN(const AppQuery query, QueryFor(request, queue));
  std::vector<int64_t> ids;
  RETURN_IF_ERROR(history.Run(query.sql, query.values, [&](const Database::Row& row) {
    ids.push_back(row.Integer(0));
    return true;
  }));
  const int size = request.page_size() == 0 ? limits::kPageSize
                                            : std::min(request.page_size(), limits::kPageSize);
  size_t bytes = 0;
  for (const int64_t id : ids) {
    if (response.apps_size() == size || bytes > limits::kPageBytes) {
      const v1::App& last = *response.apps().rbegin();
      response.set_next_page_token(absl::StrFormat("%.17g %d", last.ended(), last.id()));
      break;
    }
    ASSIGN_OR_RETURN(v1::GetAppResponse whole, FindEndedApp(history, id));
    ASSIGN_OR_RETURN(const UseSum sum, UseOf(history, id));
    if (sum.use.ByteSizeLong() > 0) *whole.mutable_app()->mutable_use() = sum.use;
    bytes += whole.app().ByteSizeLong();
    response.add_apps()->Swap(whole.mutable_app());
  }
  return absl::OkStatus();
}

absl::Status VisitEndedAllocations(Database& history, uint64_t app, uint64_t first,
                                   absl::FunctionRef<bool(v1::Allocation)> visit) {
  return history.Run(
      "SELECT record FROM runs WHERE app = ? AND allocation >= ? ORDER BY allocation",
      {static_cast<int64_t>(app), static_cast<int64_t>(first)}, [&](const Database::Row& row) {
        v1::UsageRecord run;
        if (!row.Parse(0, run) || WasMoved(run)) return true;
        v1::Allocation allocation;
        allocation.set_id(run.allocation_id());
        allocation.set_app_id(app);
        allocation.set_request(run.request());
        allocation.set_index(run.index());
        allocation.set_attempt(run.attempt());
        allocation.set_node(run.node());
        allocation.mutable_resources()->swap(*run.mutable_resources());
        allocation.set_state(v1::ALLOCATION_STATE_ENDED);
        allocation.set_end_reason(run.end_reason());
        allocation.set_exit_code(run.exit_code());
        allocation.set_granted(run.granted());
        allocation.set_started(BilledFrom(run));
        allocation.set_ended(run.ended());
        allocation.set_given_up(run.given_up());
        allocation.set_cause(CauseOfRun(run));
        allocation.set_signal(run.signal());
        if (run.has_use()) *allocation.mutable_use() = run.use();
        return visit(std::move(allocation));
      });
}

absl::Status ListFailures(Database& history, uint64_t app, bool with_output,
                          google::protobuf::RepeatedPtrField<v1::Failure>& failures) {
  constexpr size_t kMostCauses = 20;
  using Groups = std::map<std::pair<std::string, std::string>, FailureGroup>;
  Groups groups;
  RETURN_IF_ERROR(history.Run(
      "SELECT record FROM runs INDEXED BY runs_that_failed WHERE app = ? AND failed",
      {static_cast<int64_t>(app)}, [&](const Database::Row& row) {
        v1::UsageRecord run;
        row.Parse(0, run);
        FailureGroup& group = groups[{run.request(), CauseOfRun(run)}];
        if (store::v1::PrivateUsage hidden; with_output && group.count == 0 && row.Parse(0, hidden))
          group.last_output = hidden.last_output();
        ++group.count;
        group.is_follow_on = run.end_reason() == v1::END_REASON_GANG_FAILED;
        group.indexes.insert(run.index());
        group.nodes.insert(run.node());
        return true;
      }));
  std::vector<const Groups::value_type*> ranked;
  for (const auto& entry : groups) ranked.push_back(&entry);
  std::ranges::stable_sort(ranked, {}, [](const auto* entry) {
    return std::pair(entry->second.is_follow_on, -entry->second.count);
  });
  for (const auto* const entry : absl::MakeSpan(ranked).subspan(0, kMostCauses))
    *failures.Add() = ToFailure(entry->first.first, entry->first.second, entry->second);
  return absl::OkStatus();
}

absl::Status VisitEvents(Database& history, EventRange range, const v1::EventFilter& filter,
                         EventVisitor visit) {
  std::vector<Database::Value> values = {static_cast<int64_t>(range.after),
                                         static_cast<int64_t>(range.before)};
  std::string narrowed;
  if (filter.app_id() != 0) {
    narrowed =
        " AND id IN (SELECT id FROM events WHERE app = ?3 AND app != 0 UNION SELECT id FROM events "
        "WHERE claimant = ?3 AND claimant != 0)";
    values.emplace_back(static_cast<int64_t>(filter.app_id()));
  } else if (!filter.node().empty()) {
    narrowed = " AND node = ?3 AND node != ''";
    values.emplace_back(filter.node());
  } else if (!filter.types().empty()) {
    narrowed = " AND type IN (" + absl::StrJoin(filter.types(), ",") + ")";
  }
  return history.Run(absl::StrCat("SELECT id, record FROM events WHERE id > ?1 AND id < ?2",
                                  narrowed, " ORDER BY id", range.newest_first ? " DESC" : ""),
                     values, [&](const Database::Row& row) {
                       v1::Event event;
                       return !row.Parse(1, event) || visit(row.Integer(0), event);
                     });
}

}  // namespace fairshare
