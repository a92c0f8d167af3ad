#include <algorithm>
#include <map>

#include "absl/container/btree_map.h"
#include "api/to_proto.h"
#include "base/queue_path.h"
#include "scheduler/inspect/wait_reason.h"
#include "web/search.h"
#include "web/views.h"

namespace fairshare {
namespace {

constexpr uint64_t kAppsPerPage = 50;
constexpr int kAllocationsPerPage = 50;

// Goes once over all apps, newest first unless asked otherwise. It counts all that match, and
// describes one page of them.
class AppSearch {
 public:
  absl::Status Read(const ViewCall& call) {
    text_ = call.SearchText();
    user_ = call.request.Argument("user");
    oldest_first_ = call.request.Argument("order") == "oldest";
    only_waiting_ = !call.request.Argument("waiting").empty();
    ASSIGN_OR_RETURN(view_, call.Named("state", *v1::AppState_descriptor()));
    ASSIGN_OR_RETURN(cause_, call.Named("cause", *v1::WaitCause_descriptor()));
    ASSIGN_OR_RETURN(skip_, call.Whole("skip"));
    std::ignore = absl::SimpleAtoi(text_, &id_);
    const std::string queue = call.request.Argument("queue");
    return call.reading.InSlices([&](Slice& slice) -> absl::StatusOr<bool> {
      if (!queue.empty() && top_.empty()) {
        ASSIGN_OR_RETURN(const Queue* const top, slice.view().tree.Require(queue));
        top_ = top->path;
      }
      const AppTable::ById& apps = slice.view().apps.by_id();
      if (oldest_first_) return Scan(slice, apps.lower_bound(next_.value_or(AppId{})), apps.end());
      return Scan(slice,
                  next_ ? std::make_reverse_iterator(apps.upper_bound(*next_)) : apps.rbegin(),
                  apps.rend());
    });
  }

  ViewJson ToView() const {
    ViewJson json = ToJsonTree(page_);
    json["total"] = total_;
    json["page_size"] = kAppsPerPage;
    json["waiting"] = waiting_;
    json["states"] = json["causes"] = ViewJson::object();
    for (const auto& [view, count] : by_state_) json["states"][v1::AppState_Name(view)] = count;
    for (const auto& [cause, count] : by_cause_) json["causes"][v1::WaitCause_Name(cause)] = count;
    return json;
  }

 private:
  template <typename Iterator>
  bool Scan(Slice& slice, Iterator at, const Iterator& end) {
    for (; at != end; ++at) {
      next_ = at->first;
      if (slice.IsOver()) return false;
      if (Matches(*at->second)) Count(slice.view(), *at->second);
    }
    return true;
  }

  bool Matches(const App& app) const {
    const AppSettings& settings = app.facts.settings;
    return (top_.empty() || IsUnder(app.facts.queue, top_)) &&
           (user_.empty() || user_ == settings.user) &&
           (HasWithin(settings.name, text_) || HasWithin(settings.user, text_) ||
            Number(app.id()) == id_ || AnyLabelHas(settings.labels, text_));
  }

  // Apps that wait in the same group do so for the same cause, unless room is kept for one of them.
  // Finding it is the slow part.
  int CauseOf(const CoreView& view, const App& app) {
    const auto find = [&] { return static_cast<int>(WhyWaiting(view, app).cause); };
    if (app.waiting_asks.size() != 1 || app.waiting_asks.front()->waiting.back()->held > 0)
      return find();
    const auto [known, added] = cause_of_group_.try_emplace(app.waiting_asks.front()->group->id);
    if (added) known->second = find();
    return known->second;
  }

  void Count(const CoreView& view, const App& app) {
    const bool waits = PendingOf(app) > 0;
    ++by_state_[StateOf(app)];
    if (waits) ++waiting_;
    if ((view_ != 0 && view_ != StateOf(app)) || (only_waiting_ && !waits)) return;
    if (only_waiting_) {
      const int cause = CauseOf(view, app);
      ++by_cause_[cause];
      if (cause_ != 0 && cause != cause_) return;
    }
    if (total_++ >= skip_ && std::cmp_less(page_.apps_size(), kAppsPerPage))
      Describe(view, app, *page_.add_apps());
  }

  std::string text_;
  uint64_t id_ = 0;
  std::string user_;
  std::string top_;
  bool oldest_first_ = false;
  bool only_waiting_ = false;
  int view_ = 0;
  int cause_ = 0;
  uint64_t skip_ = 0;

  std::optional<AppId> next_;
  absl::btree_map<uint64_t, int> cause_of_group_;

  v1::ListAppsResponse page_;
  uint64_t total_ = 0;
  int64_t waiting_ = 0;
  std::map<int, int64_t> by_state_;
  std::map<int, int64_t> by_cause_;
};

}  // namespace

absl::StatusOr<ViewJson> AppsJson(const ViewCall& call) {
  AppSearch search;
  RETURN_IF_ERROR(search.Read(call));
  return search.ToView();
}

absl::StatusOr<ViewJson> AppJson(const ViewCall& call) {
  ASSIGN_OR_RETURN(const uint64_t id, call.Whole("id"));
  v1::GetAppRequest get;
  get.set_app_id(id);
  ASSIGN_OR_RETURN(auto app, AskWithHistory<v1::GetAppResponse>(call, get));
  // A screen is seen by more than its owner.
  for (v1::RequestStatus& status : *app.mutable_requests()) {
    if (status.request().has_command())
      status.mutable_request()->mutable_command()->clear_environment();
  }

  v1::ExplainAppRequest explain;
  explain.set_app_id(id);
  ASSIGN_OR_RETURN(const auto why, AskWithHistory<v1::ExplainAppResponse>(call, explain));

  v1::ListAllocationsRequest list;
  list.set_app_id(id);
  list.set_page_size(kAllocationsPerPage);
  list.set_page_token(call.request.Argument("page"));
  ASSIGN_OR_RETURN(const int state, call.Named("state", *v1::AllocationState_descriptor()));
  if (state != 0) list.add_states(static_cast<v1::AllocationState>(state));
  ASSIGN_OR_RETURN(const auto held, AskWithHistory<v1::ListAllocationsResponse>(call, list));

  ViewJson json = ToJsonTree(app);
  json.update(ToJsonTree(why));
  json.update(ToJsonTree(held));
  json["next_page"] = held.next_page_token();
  return json;
}

}  // namespace fairshare
