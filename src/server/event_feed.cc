#include "server/event_feed.h"

#include <algorithm>
#include <limits>
#include <ranges>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "api/client.h"
#include "base/queue_path.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

bool IsOnlyForAdmins(v1::EventType type) {
  return type == v1::EVENT_TYPE_TOKEN_CREATED || type == v1::EVENT_TYPE_TOKEN_REVOKED ||
         type == v1::EVENT_TYPE_BACKUP_STARTED || type == v1::EVENT_TYPE_USER_CHANGED;
}

// The queue may be gone by now, so only its path can be asked.
bool IsAtOrBelow(absl::string_view path, absl::string_view top) {
  return IsUnder(path, top) || IsUnder(absl::StripPrefix(path, kRootPrefix), top);
}

bool Passes(const v1::Event& event, const v1::EventFilter& filter) {
  const v1::Notice& notice = event.notice();
  return (filter.types().empty() || std::ranges::count(filter.types(), event.type()) > 0) &&
         (filter.app_id() == 0 || filter.app_id() == event.app_id() ||
          filter.app_id() == notice.for_app_id()) &&
         (filter.node().empty() || filter.node() == event.node()) &&
         (filter.user().empty() || filter.user() == event.user() ||
          filter.user() == event.actor()) &&
         (filter.queue().empty() || IsAtOrBelow(event.queue(), filter.queue()) ||
          IsAtOrBelow(notice.for_queue(), filter.queue()));
}

absl::Status CheckEventsRequest(const v1::ListEventsRequest& request) {
  if (request.page_size() < 0) return Invalid("page_size is negative: ", request.page_size());
  if (request.last() < 0) return Invalid("last is negative: ", request.last());
  if (request.filter().types_size() > v1::EventType_ARRAYSIZE)
    return Invalid("types lists more types than there are");
  for (const int type : request.filter().types()) {
    if (type == 0 || !v1::EventType_IsValid(type))
      return Invalid("types has the unknown value ", type);
  }
  return absl::OkStatus();
}

}  // namespace

void EventFeed::Restart() {
  const std::lock_guard lock(mutex_);
  window_ = {};
}

void EventFeed::Publish(std::vector<NumberedEvent> events) {
  const std::lock_guard lock(mutex_);
  for (NumberedEvent& event : events) {
    if (window_.end % kChunkSize == 0) window_.chunks.push_back(std::make_shared<Chunk>());
    (*window_.chunks.back())[window_.end++ % kChunkSize] = std::move(event);
    if (window_.end - window_.first <= kept_) continue;
    if (++window_.first % kChunkSize == 0) window_.chunks.erase(window_.chunks.begin());
  }
  if (listener_) listener_();
}

void EventFeed::Listen(std::function<void()> listener) {
  const std::lock_guard lock(mutex_);
  listener_ = std::move(listener);
}

EventFeed::Window EventFeed::Current() const {
  const std::lock_guard lock(mutex_);
  return window_;
}

absl::Status EventFeed::Visit(const Window& window, uint64_t after, bool newest_first,
                              const v1::EventFilter& filter, EventVisitor visit) const {
  const uint64_t oldest = window.first == window.end ? std::numeric_limits<int64_t>::max()
                                                     : window.at(window.first).first;
  bool goes_on = true;
  const auto visit_history = [&] {
    if (!goes_on || archive_ == nullptr || after >= oldest) return absl::OkStatus();
    return archive_->Read([&](Database& history, absl::Time /*complete_since*/) {
      return VisitEvents(
          history, {after, oldest, newest_first}, filter,
          [&](uint64_t id, const v1::Event& event) { return goes_on = visit(id, event); });
    });
  };
  const auto numbers = std::views::iota(window.first, window.end);
  const uint64_t first =
      window.first + (std::ranges::partition_point(
                          numbers, [&](uint64_t at) { return window.at(at).first <= after; }) -
                      numbers.begin());
  if (!newest_first) RETURN_IF_ERROR(visit_history());
  for (uint64_t step = 0; goes_on && first + step < window.end; ++step) {
    const auto& [id, event] = window.at(newest_first ? window.end - 1 - step : first + step);
    goes_on = visit(id, event);
  }
  return newest_first ? visit_history() : absl::OkStatus();
}

absl::Status EventFeed::Read(const v1::ListEventsRequest& request, bool for_admin,
                             v1::ListEventsResponse& response) const {
  RETURN_IF_ERROR(CheckEventsRequest(request));
  int64_t cursor = 0;
  if (!request.cursor().empty() && (!absl::SimpleAtoi(request.cursor(), &cursor) || cursor < 0))
    return absl::OutOfRangeError(Quoted(request.cursor()) +
                                 " is not the cursor of an event; read on with no cursor");
  uint64_t after = cursor;
  const Window window = Current();
  const uint64_t newest = window.first == window.end ? 0 : window.at(window.end - 1).first;
  const auto wanted = [&](const v1::Event& event) {
    return (for_admin || !IsOnlyForAdmins(event.type())) && Passes(event, request.filter());
  };
  if (int left = request.last(); left > 0) {
    uint64_t start = std::max(after, newest);
    RETURN_IF_ERROR(Visit(window, after, /*newest_first=*/true, request.filter(),
                          [&](uint64_t id, const v1::Event& event) {
                            if (!wanted(event)) return true;
                            start = id - 1;
                            return --left > 0;
                          }));
    after = start;
  }
  const int size = request.page_size() == 0 ? limits::kPageSize
                                            : std::min(request.page_size(), limits::kPageSize);
  size_t bytes = 0;
  RETURN_IF_ERROR(Visit(window, after, /*newest_first=*/false, request.filter(),
                        [&](uint64_t id, const v1::Event& event) {
                          response.set_more(response.events_size() == size ||
                                            bytes >= limits::kPageBytes);
                          if (response.more()) return false;
                          after = id;
                          if (!wanted(event)) return true;
                          (*response.add_events() = event).set_cursor(absl::StrCat(id));
                          bytes += event.ByteSizeLong();
                          return true;
                        }));
  response.set_cursor(absl::StrCat(after));
  return absl::OkStatus();
}

}  // namespace fairshare
