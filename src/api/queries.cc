#include "api/queries.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "api/specs.h"
#include "api/to_proto.h"
#include "base/queue_path.h"
#include "base/status.h"
#include "base/text.h"
#include "base/version.h"
#include "scheduler/inspect/audit.h"
#include "scheduler/inspect/standing.h"
#include "scheduler/planning/planner.h"

namespace fairshare {
namespace {

// A page ends early once it has passed over this many items.
constexpr int kMostExamined = 20'000;

// A page token is the position of the first item that has not been looked at.
class Page {
 public:
  static absl::StatusOr<Page> Of(int size, const std::string& token) {
    if (size < 0) return Invalid("page_size is negative: ", size);
    Page page;
    if (size > 0) page.room_ = std::min(size, limits::kPageSize);
    if (!token.empty() && !absl::SimpleAtoi(token, &page.start_)) {
      return Invalid("page_token ", Quoted(token), " is not from an earlier page");
    }
    return page;
  }

  uint64_t start() const { return start_; }
  // Call before each item.
  bool IsFull() { return room_ == 0 || bytes_ > limits::kPageBytes || ++examined_ > kMostExamined; }

  template <typename Item, typename Message>
  void Add(const CoreView& view, const Item& item, Message& out) {
    Describe(view, item, out);
    Count(out);
  }

  void Count(const google::protobuf::Message& added) {
    bytes_ += added.ByteSizeLong();
    --room_;
  }

 private:
  uint64_t start_ = 0;
  int room_ = limits::kPageSize;
  int examined_ = 0;
  size_t bytes_ = 0;
};

template <typename Response>
absl::Status ContinueAt(uint64_t position, Response& response) {
  response.set_next_page_token(absl::StrCat(position));
  return absl::OkStatus();
}

// A filter of enum values, as a bit for each. With none given, all pass.
class StateFilter {
 public:
  static absl::StatusOr<StateFilter> Of(const google::protobuf::RepeatedField<int>& states,
                                        bool (*is_valid)(int)) {
    StateFilter filter;
    for (const int state : states) {
      if (state == 0 || !is_valid(state)) return Invalid("states has the unknown value ", state);
      filter.bits_ |= 1U << state;
    }
    return filter;
  }

  bool Passes(int state) const { return bits_ == 0 || (bits_ >> state & 1U) != 0; }

 private:
  uint32_t bits_ = 0;
};

bool HasLabels(const Labels& labels,
               const google::protobuf::Map<std::string, std::string>& wanted) {
  return std::all_of(wanted.begin(), wanted.end(), [&](const auto& label) {
    const auto found = labels.find(label.first);
    return found != labels.end() && found->second == label.second;
  });
}

absl::StatusOr<Queue*> TopQueue(const CoreView& view, const std::string& path) {
  return view.tree.Require(path.empty() ? "root" : path);
}

void DescribeAbsences(const CoreView& view, v1::GetClusterResponse& response) {
  const Quantities draining = CapacityAway(view, NodeState::kReady);
  const Quantities all = view.nodes.capacity() + draining;
  std::vector<std::string> used;
  for (const Kind kind : all.Kinds())
    used.push_back(absl::StrCat(view.kinds.name(kind), " ",
                                view.kinds.Text(kind, view.tree.root().totals.usage()[kind]),
                                " of ", view.kinds.Text(kind, all[kind])));
  std::vector<std::string> away;
  const auto add = [&](const char* how, const Quantities& amounts, ProtoAmounts& out) {
    CopyMap(view.kinds.ToNamed(amounts), out);
    if (!out.empty()) away.push_back(absl::StrCat(view.kinds.Format(amounts), " ", how));
  };
  add("on nodes that drain", draining, *response.mutable_draining());
  add("on unreachable nodes", CapacityAway(view, NodeState::kUnreachable),
      *response.mutable_unreachable());
  add("on lost nodes, which are not counted", CapacityAway(view, NodeState::kLost),
      *response.mutable_lost());
  response.set_summary(absl::StrCat(
      used.empty() ? "The cluster has no nodes" : "In use: ", absl::StrJoin(used, ", "), ".",
      away.empty() ? "" : " Out of service: " + absl::StrJoin(away, "; ") + "."));
}

absl::Status ListOnNode(const CoreView& view, const Node& node, Page page,
                        const StateFilter& states, v1::ListAllocationsResponse& response) {
  for (const Allocation* const allocation : AllocationsOn(node)) {
    if (Number(allocation->facts.id) < page.start() || !states.Passes(StateOf(*allocation)))
      continue;
    if (page.IsFull()) return ContinueAt(Number(allocation->facts.id), response);
    DescribeOnNode(view, *allocation, *response.add_allocations());
    page.Count(*response.allocations().rbegin());
  }
  return absl::OkStatus();
}

const Allocation* FirstFrom(const CoreView& view, const App& app, AllocationId id) {
  const Allocation* at = view.allocations.Find(id);
  if (at != nullptr && at->facts.app == app.id()) return at;
  // It has been forgotten since the last page.
  for (at = app.oldest; at != nullptr && at->facts.id < id;) at = at->newer;
  return at;
}

}  // namespace

absl::Status Answer(const CoreView& view, const v1::GetClusterRequest& /*request*/,
                    v1::GetClusterResponse& response) {
  response.set_version(Version());
  for (Kind kind = 0; kind < view.kinds.size(); ++kind) {
    v1::ResourceKind& out = *response.add_kinds();
    out.set_name(view.kinds.name(kind));
    out.set_bytes(view.kinds.unit(kind) == Unit::kBytes);
  }
  CopyMap(view.kinds.ToNamed(view.nodes.capacity()), *response.mutable_capacity());
  CopyMap(view.kinds.ToNamed(view.tree.root().totals.usage()), *response.mutable_usage());
  response.set_nodes(static_cast<int64_t>(view.nodes.in_cluster()));
  response.set_live_apps(static_cast<int64_t>(view.apps.live()));
  response.set_settled(view.settled);
  DescribeAbsences(view, response);
  response.set_shares_fresh(view.shares.fresh());
  if (const absl::Time next = view.planner.next_upheaval(); next != absl::InfiniteFuture())
    response.set_next_change_seconds(absl::ToDoubleSeconds(std::max(next, view.now) - view.now));
  return absl::OkStatus();
}

absl::Status Answer(const CoreView& view, const v1::ListQueuesRequest& request,
                    v1::ListQueuesResponse& response) {
  ASSIGN_OR_RETURN(Page page, Page::Of(request.page_size(), request.page_token()));
  ASSIGN_OR_RETURN(const Queue* const top, TopQueue(view, request.queue()));
  const auto& queues = view.tree.queues();
  auto at = std::ranges::lower_bound(queues, page.start(), {},
                                     [](const auto& queue) { return queue->age; });
  for (; at != queues.end(); ++at) {
    if (page.IsFull()) return ContinueAt((*at)->age, response);
    if (IsUnder((*at)->path, top->path)) page.Add(view, **at, *response.add_queues());
  }
  return absl::OkStatus();
}

absl::Status Answer(const CoreView& view, const v1::GetAppRequest& request, const Viewer& viewer,
                    v1::GetAppResponse& response) {
  if (request.app_case() == v1::GetAppRequest::APP_NOT_SET) return Invalid("give app_id or name");
  if (request.first_request() < 0) return Invalid("first_request is negative");

  ASSIGN_OR_RETURN(const App* const app, request.has_name()
                                             ? view.apps.RequireNamed(request.name(), viewer.user)
                                             : view.apps.Require(AppId{request.app_id()}));
  DescribeWhole(view, *app, request.first_request(), response);
  ShowOnlyTo(viewer, response);
  return absl::OkStatus();
}

void DescribeWhole(const CoreView& view, const App& app, int first_request,
                   v1::GetAppResponse& response) {
  Describe(view, app, *response.mutable_app());
  response.set_cursor(app.events.last());
  for (const Dependency& dependency :
       absl::MakeSpan(app.facts.start.after).subspan(0, limits::kPageSize))
    ToProto(dependency, *response.add_after());
  Page page;
  for (int at = first_request; std::cmp_less(at, app.requests.size()); ++at) {
    if (page.IsFull()) {
      response.set_next_request(at);
      break;
    }
    page.Add(view, *app.requests[at], *response.add_requests());
  }
}

void ShowOnlyTo(const Viewer& viewer, v1::GetAppResponse& response) {
  response.set_own(viewer.user == response.app().user());
  for (v1::RequestStatus& shown : *response.mutable_requests()) {
    if (response.own() || !shown.request().has_command()) continue;
    shown.mutable_request()->mutable_command()->clear_environment();
    shown.mutable_request()->mutable_command()->clear_environment_digest();
    if (!viewer.sees_all_commands) shown.mutable_request()->clear_command();
  }
}

absl::Status Answer(const CoreView& view, const v1::ListBookingsRequest& /*request*/,
                    v1::ListBookingsResponse& response) {
  for (const auto& [name, booking] : view.bookings)
    Describe(view, booking, *response.add_bookings());
  std::ranges::stable_sort(*response.mutable_bookings(), {}, &v1::Booking::from);
  return absl::OkStatus();
}

absl::Status Answer(const CoreView& view, const v1::ListAppsRequest& request,
                    v1::ListAppsResponse& response) {
  ASSIGN_OR_RETURN(Page page, Page::Of(request.page_size(), request.page_token()));
  ASSIGN_OR_RETURN(const Queue* const top, TopQueue(view, request.queue()));
  ASSIGN_OR_RETURN(const StateFilter states,
                   StateFilter::Of(request.states(), v1::AppState_IsValid));
  const AppTable::ById& apps = view.apps.by_id();
  for (auto at = apps.lower_bound(AppId{page.start()}); at != apps.end(); ++at) {
    if (page.IsFull()) return ContinueAt(Number(at->first), response);
    const App& app = *at->second;
    const AppSettings& settings = app.facts.settings;
    if (states.Passes(StateOf(app)) && IsUnder(app.facts.queue, top->path) &&
        (request.user().empty() || request.user() == settings.user) &&
        (request.name().empty() || request.name() == settings.name) &&
        HasLabels(settings.labels, request.labels())) {
      page.Add(view, app, *response.add_apps());
    }
  }
  return absl::OkStatus();
}

absl::Status Answer(const CoreView& view, const v1::ListAllocationsRequest& request,
                    v1::ListAllocationsResponse& response) {
  ASSIGN_OR_RETURN(Page page, Page::Of(request.page_size(), request.page_token()));
  ASSIGN_OR_RETURN(const StateFilter states,
                   StateFilter::Of(request.states(), v1::AllocationState_IsValid));
  const Node* node = nullptr;
  if (!request.node().empty()) {
    ASSIGN_OR_RETURN(node, view.nodes.Require(request.node()));
  }
  if (request.app_id() == 0 && node != nullptr)
    return ListOnNode(view, *node, page, states, response);
  ASSIGN_OR_RETURN(const App* const app, view.apps.Require(AppId{request.app_id()}));
  for (const Allocation* at = FirstFrom(view, *app, AllocationId{page.start()}); at != nullptr;
       at = at->newer) {
    if (page.IsFull()) return ContinueAt(Number(at->facts.id), response);
    if (states.Passes(StateOf(*at)) && (node == nullptr || at->node == node)) {
      page.Add(view, *at, *response.add_allocations());
    }
  }
  return absl::OkStatus();
}

absl::Status Answer(const CoreView& view, const v1::ListNodesRequest& request,
                    v1::ListNodesResponse& response) {
  ASSIGN_OR_RETURN(Page page, Page::Of(request.page_size(), request.page_token()));
  ASSIGN_OR_RETURN(const StateFilter states,
                   StateFilter::Of(request.states(), v1::NodeState_IsValid));
  const NodeTable::ById& nodes = view.nodes.by_id();
  auto at = nodes.lower_bound(NodeId{page.start()});
  auto end = nodes.end();
  if (!request.name().empty()) {
    ASSIGN_OR_RETURN(const Node* const named, view.nodes.Require(request.name()));
    std::tie(at, end) = nodes.equal_range(named->id());
  }
  for (; at != end; ++at) {
    if (page.IsFull()) return ContinueAt(Number(at->first), response);
    const Node& node = *at->second;
    if (!node.facts.removed && states.Passes(StateOf(node)) &&
        HasLabels(node.facts.spec.labels, request.labels())) {
      page.Add(view, node, *response.add_nodes());
    }
  }
  return absl::OkStatus();
}

absl::Status Answer(const CoreView& view, const v1::ReadAppEventsRequest& request,
                    v1::ReadAppEventsResponse& response) {
  if (request.page_size() < 0) return Invalid("page_size is negative: ", request.page_size());
  ASSIGN_OR_RETURN(const App* const app, view.apps.Require(AppId{request.app_id()}));
  uint64_t cursor = request.cursor();
  if (cursor < app->events.forgotten() || cursor > app->events.last()) {
    return absl::OutOfRangeError(
        absl::StrCat("cursor ", cursor, " is outside the events that app ", request.app_id(),
                     " has now, ", app->events.forgotten(), " to ", app->events.last(),
                     "; take the cursor from GetApp and list the allocations again"));
  }
  const int size = request.page_size() == 0 ? limits::kPageSize
                                            : std::min(request.page_size(), limits::kPageSize);
  const uint64_t last = std::min(app->events.last(), cursor + size);
  while (cursor < last) DescribeEvent(view, *app, ++cursor, *response.add_events());
  response.set_cursor(cursor);
  Describe(view, *app, *response.mutable_app());
  response.set_done(app->retired() && cursor == app->events.last());
  return absl::OkStatus();
}

namespace {

std::string PageTokenOf(const Account& account) {
  return absl::StrCat(account.queue->age, account.holder == Holder::kUser ? " u" : " g",
                      account.name);
}

void AddAccount(const CoreView& view, const Account& account, Page& page,
                v1::ListUsersResponse& response) {
  page.Add(view, account,
           account.holder == Holder::kUser ? *response.add_users() : *response.add_groups());
}

}  // namespace

// Its page token is the age of a queue and, within one, a space and an account's holder and name.
absl::Status Answer(const CoreView& view, const v1::ListUsersRequest& request,
                    v1::ListUsersResponse& response) {
  const std::pair<std::string, std::string> token =
      absl::StrSplit(request.page_token(), absl::MaxSplits(' ', 1));
  ASSIGN_OR_RETURN(Page page, Page::Of(request.page_size(), token.first));
  ASSIGN_OR_RETURN(const Queue* const top, TopQueue(view, request.queue()));
  const AccountKey first{token.second.starts_with('g') ? Holder::kGroup : Holder::kUser,
                         absl::ClippedSubstr(token.second, 1)};
  const auto& queues = view.tree.queues();
  // No queue is older than its parent, so the first page always has the top's own users.
  for (auto at = std::ranges::lower_bound(queues, std::max(page.start(), top->age), {},
                                          [](const auto& queue) { return queue->age; });
       at != queues.end(); ++at) {
    const Queue& queue = **at;
    if (page.IsFull()) return ContinueAt(queue.age, response);
    const bool all = &queue == top || !request.name().empty();
    if ((!all && queue.quotas.empty()) || !IsWithin(queue, *top)) continue;
    auto entry = queue.accounts.lower_bound(queue.age == page.start() ? first : AccountKey());
    for (; entry != queue.accounts.end() && entry->first.first <= Holder::kGroup; ++entry) {
      const Account& account = entry->second;
      if (page.IsFull()) {
        response.set_next_page_token(PageTokenOf(account));
        return absl::OkStatus();
      }
      if (!all && account.quota == nullptr) continue;
      if (request.name().empty() || request.name() == account.name)
        AddAccount(view, account, page, response);
    }
  }
  return absl::OkStatus();
}

absl::Status Answer(const CoreView& view, const v1::ListUnmetDemandRequest& request,
                    DemandCounts& counts, v1::ListUnmetDemandResponse& response) {
  ASSIGN_OR_RETURN(Page page, Page::Of(request.page_size(), request.page_token()));
  if (request.page_token().empty() || counts.empty()) {
    counts.clear();
    for (const UnmetDemand& demand : FindUnmetDemand(view))
      counts.emplace_back(demand.shape->id, demand.allocations);
  }
  const auto& shapes = view.placer.shapes().by_id();
  for (auto at = std::ranges::lower_bound(counts, std::pair(page.start(), int64_t{0}));
       at != counts.end(); ++at) {
    if (page.IsFull()) return ContinueAt(at->first, response);
    if (const auto shape = shapes.find(at->first); shape != shapes.end())
      page.Add(view, UnmetDemand{shape->second, at->second}, *response.add_demand());
  }
  return absl::OkStatus();
}

absl::Status Answer(const CoreView& view, const v1::ExplainAppRequest& request,
                    v1::ExplainAppResponse& response) {
  ASSIGN_OR_RETURN(const App* const app, view.apps.Require(AppId{request.app_id()}));
  Describe(view, *app, *response.mutable_app());
  DescribeWaiting(view, *app, *response.mutable_reasons());
  return absl::OkStatus();
}

absl::Status Answer(const CoreView& view, const v1::AuditRequest& /*request*/,
                    v1::AuditResponse& response) {
  for (std::string& problem : Audit(view)) response.add_problems(std::move(problem));
  response.set_ok(response.problems().empty());
  return absl::OkStatus();
}

}  // namespace fairshare
