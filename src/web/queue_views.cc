#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_split.h"
#include "base/duration.h"
#include "base/text.h"
#include "web/search.h"
#include "web/views.h"

namespace fairshare {
namespace {

using CountedQueues = std::vector<const CountedQueue*>;

// The tree unfolds by itself, a level at a time, while it stays within kRowsAtFirst.
constexpr size_t kRowsAtFirst = 40;
constexpr size_t kRowsOfATop = 100;
constexpr size_t kRowsOfAParent = 50;
constexpr size_t kMostTreeRows = 600;
constexpr size_t kMostOutliers = 5;

// The `most` that want the most, in their own order.
CountedQueues Largest(CountedQueues queues, size_t most) {
  if (queues.size() <= most) return queues;
  std::ranges::stable_sort(queues, std::greater(), &CountedQueue::size);
  queues.resize(most);
  std::ranges::sort(queues);
  return queues;
}

class Unfolding {
 public:
  Unfolding(const CountedQueue& top, const HttpRequest& request) : top_(top) {
    // A name may have a comma, but no control character.
    const std::set<std::string> opened = absl::StrSplit(request.Argument("open"), '\n');
    const std::set<std::string> shut = absl::StrSplit(request.Argument("shut"), '\n');
    size_t rows = 1;
    size_t rows_if_untouched = 1;
    for (CountedQueues level = {&top}; !level.empty();) {
      for (const CountedQueue* const queue : level) rows_if_untouched += ShownCount(*queue);
      const bool by_itself = level.front() == &top || rows_if_untouched <= kRowsAtFirst;
      for (const CountedQueue* const queue : std::exchange(level, {})) {
        const bool open =
            opened.contains(queue->path) || (by_itself && !shut.contains(queue->path));
        if (queue->leaf || !open || rows + ShownCount(*queue) > kMostTreeRows) continue;
        const CountedQueues& shown = children_[queue] =
            Largest(queue->children, ShownCount(*queue));
        level.insert(level.end(), shown.begin(), shown.end());
        rows += shown.size();
      }
    }
  }

  void AddRows(const CountedQueue& queue, CountedQueues& rows) const {
    rows.push_back(&queue);
    if (!IsOpen(queue)) return;
    for (const CountedQueue* const child : children_.at(&queue)) AddRows(*child, rows);
  }
  bool IsOpen(const CountedQueue& queue) const { return children_.contains(&queue); }
  size_t ShownCount(const CountedQueue& parent) const {
    return std::min(parent.children.size(), &parent == &top_ ? kRowsOfATop : kRowsOfAParent);
  }

 private:
  const CountedQueue& top_;
  absl::flat_hash_map<const CountedQueue*, CountedQueues> children_;
};

ViewJson RowJson(const ShownQueue& shown) {
  constexpr std::array kPlaces = {"idle", "under", "at", "over", "stuck"};
  ViewJson json = ToJsonTree(shown.queue);
  json["place"] = kPlaces[static_cast<size_t>(shown.standing.place)];
  json["ratio"] = shown.standing.ratio;  // null if it is infinite.
  json["seconds_under"] = shown.counted->seconds_under;
  json["depth"] = shown.counted->depth;
  json["children"] = shown.counted->children.size();
  return json;
}

absl::StatusOr<ViewJson> RowsJson(Reading& reading, const CountedQueues& queues) {
  ASSIGN_OR_RETURN(const std::deque<ShownQueue> shown, ShowQueues(reading, queues));
  ViewJson rows = ViewJson::array();
  for (const ShownQueue& queue : shown) rows.push_back(RowJson(queue));
  return rows;
}

// The path may be spelt in any way that the core takes.
absl::StatusOr<const CountedQueue*> RequireCounted(const ViewCall& call, const QueueCensus& census,
                                                   std::string path) {
  if (path.empty()) return &census.queues.front();
  if (census.Find(path) == nullptr) {
    RETURN_IF_ERROR(call.reading.Once([&](Slice& slice) {
      if (const Queue* const queue = slice.view().tree.Find(path)) path = queue->path;
      return absl::OkStatus();
    }));
  }
  if (const CountedQueue* const queue = census.Find(path)) return queue;
  return NotFound("there is no queue ", Quoted(path));
}

ViewJson HistoryJson(const QueueCensus& census, const std::deque<QueueHistory::Point>& points) {
  constexpr std::array<const char*, kFiguresPerKind> kNames = {"usage", "fair_share", "demand",
                                                               "delivered", "due"};
  ViewJson json = {{"times", ViewJson::array()}};
  for (const QueueHistory::Point& point : points) json["times"].push_back(UnixSeconds(point.time));
  for (size_t figure = 0; figure < kFiguresPerKind * census.kinds.size(); ++figure) {
    std::vector<float> values;
    values.reserve(points.size());
    for (const QueueHistory::Point& point : points)
      values.push_back(figure < point.figures.size() ? point.figures[figure] : 0);
    json["kinds"][census.kinds[figure / kFiguresPerKind]][kNames[figure % kFiguresPerKind]] =
        values;
  }
  return json;
}

}  // namespace

absl::StatusOr<ViewJson> TreeJson(const ViewCall& call) {
  ASSIGN_OR_RETURN(const auto census, call.census.Latest());
  CountedQueues rows;
  if (const std::string text = call.SearchText(); !text.empty()) {
    for (const CountedQueue& queue : census->queues) {
      if (HasWithin(queue.path, text)) rows.push_back(&queue);
    }
    ASSIGN_OR_RETURN(const ViewJson queues, RowsJson(call.reading, Largest(rows, kRowsOfATop)));
    return ViewJson{{"total", rows.size()}, {"queues", queues}};
  }
  ASSIGN_OR_RETURN(const CountedQueue* const top,
                   RequireCounted(call, *census, call.request.Argument("top")));
  const Unfolding unfolding(*top, call.request);
  unfolding.AddRows(*top, rows);
  ASSIGN_OR_RETURN(const std::deque<ShownQueue> shown, ShowQueues(call.reading, rows));
  ViewJson json = {{"total", census->queues.size()}, {"queues", ViewJson::array()}};
  for (const ShownQueue& queue : shown) {
    ViewJson& row = json["queues"].emplace_back(RowJson(queue));
    row["open"] = unfolding.IsOpen(*queue.counted);
    row["hidden"] = queue.counted->children.size() - unfolding.ShownCount(*queue.counted);
  }
  return json;
}

absl::StatusOr<ViewJson> StandingJson(const ViewCall& call) {
  ASSIGN_OR_RETURN(const auto census, call.census.Latest());
  ViewJson json;
  for (const auto& [name, place] :
       {std::pair("under", ShareStanding::Place::kUnder),
        std::pair("over", ShareStanding::Place::kOver), std::pair("at", ShareStanding::Place::kAt),
        std::pair("stuck", ShareStanding::Place::kStuck)}) {
    CountedQueues leaves;
    for (const CountedQueue& queue : census->queues) {
      if (queue.leaf && queue.standing.place == place) leaves.push_back(&queue);
    }
    json[name]["total"] = leaves.size();
    std::ranges::stable_sort(leaves, std::greater(), [](const CountedQueue* leaf) {
      return leaf->standing.place == ShareStanding::Place::kAt ? leaf->size : leaf->standing.gap;
    });
    leaves.resize(std::min(leaves.size(), kMostOutliers));
    ASSIGN_OR_RETURN(json[name]["queues"], RowsJson(call.reading, leaves));
  }
  return json;
}

absl::StatusOr<ViewJson> QueueJson(const ViewCall& call) {
  constexpr int kMostUsers = 200;
  ASSIGN_OR_RETURN(const auto census, call.census.Latest());
  ASSIGN_OR_RETURN(const CountedQueue* const queue,
                   RequireCounted(call, *census, call.request.Argument("path")));
  v1::ListUsersRequest request;
  request.set_queue(queue->path);
  request.set_page_size(kMostUsers);
  ASSIGN_OR_RETURN(const auto users, AskCore<v1::ListUsersResponse>(call.reading, request));
  std::deque<QueueHistory::Point> points = call.history.Of(*queue);
  if (points.empty() || points.back().time < census->time)
    points.push_back({census->time, queue->figures});
  ViewJson json = ToJsonTree(users);
  json["more_users"] = users.users_size() == kMostUsers;
  json["history"] = HistoryJson(*census, points);
  return json;
}

}  // namespace fairshare
