#include "server/answers.h"

#include <limits>

#include "absl/strings/numbers.h"
#include "api/specs.h"
#include "server/run_on_loop.h"
#include "store/history/lookups.h"
#include "store/history/usage_report.h"
#include "store/usage.h"

namespace fairshare {

namespace {

bool IsForgotten(const CoreView& view, uint64_t app) {
  return app != 0 && AppId{app} <= view.apps.last_id() && view.apps.Find(AppId{app}) == nullptr;
}

// "USER/NAME" is another's.
absl::StatusOr<uint64_t> NewestNamed(Database& history, const std::string& name,
                                     const std::string& user) {
  const size_t slash = name.find('/');
  for (const auto& [owner, own_name] :
       {std::pair(user, name), std::pair(name.substr(0, slash), name.substr(slash + 1))}) {
    v1::ListHistoryRequest question;
    question.set_user(owner);
    question.set_name(own_name);
    question.set_page_size(1);
    v1::ListHistoryResponse found;
    if (!owner.empty() && !own_name.empty())
      RETURN_IF_ERROR(ListEndedApps(history, question, found));
    if (!found.apps().empty()) return found.apps(0).id();
    if (slash == std::string::npos) break;
  }
  return absl::NotFoundError("");
}

// `response` has a page of those that the core remembers, and comes to have one of all.
absl::Status MergeEnded(Database& history, const v1::ListAllocationsRequest& request,
                        v1::ListAllocationsResponse& response) {
  const auto id_in = [](const std::string& token, uint64_t otherwise) {
    uint64_t id = 0;
    return absl::SimpleAtoi(token, &id) ? id : otherwise;
  };
  constexpr uint64_t kNoMore = std::numeric_limits<uint64_t>::max();
  const size_t size = request.page_size() == 0 ? limits::kPageSize
                                               : std::min(request.page_size(), limits::kPageSize);
  uint64_t next = id_in(response.next_page_token(), kNoMore);
  std::map<uint64_t, v1::Allocation> all;
  size_t added = 0;
  RETURN_IF_ERROR(VisitEndedAllocations(
      history, request.app_id(), id_in(request.page_token(), 0), [&](v1::Allocation ended) {
        if (added == size) next = std::min(next, ended.id());
        if (ended.id() >= next) return false;
        if (!request.node().empty() && request.node() != ended.node()) return true;
        ++added;
        all[ended.id()].Swap(&ended);
        return true;
      }));
  for (v1::Allocation& known : *response.mutable_allocations()) all[known.id()].Swap(&known);
  response.Clear();
  for (auto& [id, allocation] : all) {
    if (std::cmp_equal(response.allocations_size(), size)) next = std::min(next, id);
    if (id >= next) break;
    response.add_allocations()->Swap(&allocation);
  }
  if (next != kNoMore) response.set_next_page_token(absl::StrCat(next));
  return absl::OkStatus();
}

UseSum UseOfRunning(const CoreView& view, const App& app) {
  constexpr int kMostLookedAt = 20'000;
  UseSum sum;
  int64_t running = app.totals.running();
  int left = kMostLookedAt;
  for (const Allocation* at = app.newest; at != nullptr && running > 0 && left > 0;
       at = at->older, --left) {
    if (at->facts.state == AllocationState::kEnded) continue;
    --running;
    if (at->facts.report.get() == nullptr) continue;
    v1::Use use;
    ToProto(at->facts.report.get()->use, use);
    sum.Add(use, absl::ToDoubleSeconds(view.now - at->facts.granted));
  }
  return sum;
}

}  // namespace

Sequel Begin(const CoreView& view, const v1::GetAppRequest& request, const Viewer& viewer,
             v1::GetAppResponse& response) {
  absl::Status status = Answer(view, request, viewer, response);
  if (status.ok()) return HistoryRead();
  if (!absl::IsNotFound(status) || !(request.has_name() || IsForgotten(view, request.app_id())))
    return status;
  return [request, viewer, status, &response](Database& history, absl::Time /*complete_since*/) {
    const absl::StatusOr<uint64_t> id =
        request.has_name() ? NewestNamed(history, request.name(), viewer.user) : request.app_id();
    const absl::StatusOr<v1::GetAppResponse> whole =
        id.ok() ? FindEndedApp(history, *id) : id.status();
    if (!whole.ok()) return absl::IsNotFound(whole.status()) ? status : whole.status();
    response = *whole;
    ShowOnlyTo(viewer, response);
    return absl::OkStatus();
  };
}

Sequel Begin(const CoreView& view, const v1::ListAllocationsRequest& request,
             const Viewer& /*viewer*/, v1::ListAllocationsResponse& response) {
  absl::Status status = Answer(view, request, response);
  const bool is_forgotten = absl::IsNotFound(status) && IsForgotten(view, request.app_id());
  if (!is_forgotten) RETURN_IF_ERROR(status);
  const App* const app = view.apps.Find(AppId{request.app_id()});
  const bool wants_ended = request.states().empty() ||
                           std::ranges::count(request.states(), v1::ALLOCATION_STATE_ENDED) > 0;
  if (!is_forgotten && (app == nullptr || app->events.forgotten() == 0 || !wants_ended))
    return HistoryRead();
  return [=, &response](Database& history, absl::Time /*complete_since*/) {
    if (is_forgotten && !FindEndedApp(history, request.app_id()).ok()) return status;
    return wants_ended ? MergeEnded(history, request, response) : absl::OkStatus();
  };
}

Sequel Begin(const CoreView& view, const v1::ExplainAppRequest& request, const Viewer& viewer,
             v1::ExplainAppResponse& response) {
  absl::Status status = Answer(view, request, response);
  if (!IsForgotten(view, request.app_id())) RETURN_IF_ERROR(status);
  const App* const app = view.apps.Find(AppId{request.app_id()});
  const UseSum running = app == nullptr ? UseSum() : UseOfRunning(view, *app);
  if (running.use.ByteSizeLong() > 0) *response.mutable_app()->mutable_use() = running.use;
  if (app != nullptr && app->finished + app->failed + app->cancelled + app->preempted == 0 &&
      app->live())
    return HistoryRead();
  return [=, id = request.app_id(), &response](Database& history, absl::Time /*complete_since*/) {
    if (!status.ok()) {
      const absl::StatusOr<v1::GetAppResponse> whole = FindEndedApp(history, id);
      if (!whole.ok()) return status;
      *response.mutable_app() = whole->app();
    }
    ASSIGN_OR_RETURN(UseSum sum, UseOf(history, id));
    sum.Add(running.use, running.gpu_seconds);
    if (sum.use.ByteSizeLong() > 0) *response.mutable_app()->mutable_use() = sum.use;
    if (response.app().failed() == 0) return absl::OkStatus();
    return ListFailures(history, id,
                        viewer.sees_all_commands || viewer.user == response.app().user(),
                        *response.mutable_failures());
  };
}

Sequel Begin(const CoreView& view, const v1::ReadAppEventsRequest& request,
             const Viewer& /*viewer*/, v1::ReadAppEventsResponse& response) {
  absl::Status status = Answer(view, request, response);
  if (status.ok()) return HistoryRead();
  if (!IsForgotten(view, request.app_id())) return status;
  return [=, &response](Database& history, absl::Time /*complete_since*/) {
    const absl::StatusOr<v1::GetAppResponse> whole = FindEndedApp(history, request.app_id());
    if (!whole.ok()) return status;
    if (request.cursor() != whole->cursor())
      return absl::OutOfRangeError(absl::StrCat("app ", request.app_id(),
                                                " ended too long ago to have events; take the "
                                                "cursor from GetApp and list the allocations"));
    *response.mutable_app() = whole->app();
    response.set_cursor(whole->cursor());
    response.set_done(true);
    return absl::OkStatus();
  };
}

// A slice of the nodes at a time, so that the loop is never held for long.
absl::StatusOr<std::vector<v1::UsageRecord>> ReadRunningUsage(Inbox& inbox) {
  constexpr size_t kPerSlice = 10'000;
  std::vector<v1::UsageRecord> running;
  for (std::optional<NodeId> next = NodeId{}; next;) {
    std::vector<std::string> encoded;
    RETURN_IF_ERROR(RunOnLoop(inbox, [&](const Scheduler& scheduler) {
      const NodeTable::ById& nodes = scheduler.view().nodes.by_id();
      auto at = nodes.lower_bound(*next);
      for (size_t work = 0; at != nodes.end() && work < kPerSlice; ++at) {
        work += 1 + at->second->allocations.size();
        for (const Allocation* const allocation : at->second->allocations) {
          Wire wire(encoded.emplace_back());
          EncodeUsage(*allocation, wire);
        }
      }
      next = at == nodes.end() ? std::nullopt : std::optional(at->first);
      return absl::OkStatus();
    }));
    for (const std::string& bytes : encoded)
      std::ignore = running.emplace_back().ParseFromString(bytes);
  }
  return running;
}

absl::StatusOr<v1::UsageReport> ReportUsage(Inbox& inbox, Archive& archive,
                                            const v1::ReportUsageRequest& request) {
  // First, so that what ends meanwhile is in the tables by the time that those are read.
  ASSIGN_OR_RETURN(const std::vector<v1::UsageRecord> running, ReadRunningUsage(inbox));
  v1::UsageReport report;
  RETURN_IF_ERROR(archive.Read([&](Database& history, absl::Time complete_since) {
    ASSIGN_OR_RETURN(report, ReportUsage(request, {history, running, absl::Now(), complete_since}));
    return absl::OkStatus();
  }));
  return report;
}

}  // namespace fairshare
