#include "server/event_feed.h"

#include <algorithm>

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

constexpr size_t kRunDigits = 8;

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

EventFeed::EventFeed(size_t kept) : kept_(kept), run_(UniqueKey().substr(0, kRunDigits)) {}

void EventFeed::Publish(std::vector<v1::Event> events) {
  const std::lock_guard lock(mutex_);
  for (v1::Event& event : events) {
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

std::string EventFeed::CursorAt(uint64_t position) const {
  return absl::StrCat(run_, "-", position);
}

absl::StatusOr<uint64_t> EventFeed::PositionOf(const std::string& cursor,
                                               const Window& window) const {
  if (cursor.empty()) return window.first;
  const std::pair<std::string, std::string> parts = absl::StrSplit(cursor, absl::MaxSplits('-', 1));
  uint64_t position = 0;
  if (parts.first.size() != kRunDigits || !absl::SimpleAtoi(parts.second, &position) ||
      (parts.first == run_ && position > window.end))
    return Invalid(Quoted(cursor), " is not the cursor of an event");
  if (parts.first != run_) {
    return absl::OutOfRangeError(
        absl::StrCat("the cursor ", Quoted(cursor),
                     " is from before the daemon restarted, or from another daemon, and those "
                     "events are gone; read on with no cursor"));
  }
  if (position < window.first) {
    return absl::OutOfRangeError(absl::StrCat(
        "the cursor ", Quoted(cursor), " is too old: the daemon keeps ", kept_, " events, and ",
        window.first - position, " after it have been dropped; read on with no cursor"));
  }
  return position;
}

absl::Status EventFeed::Read(const v1::ListEventsRequest& request, bool for_admin,
                             v1::ListEventsResponse& response) const {
  RETURN_IF_ERROR(CheckEventsRequest(request));
  const Window window = Current();
  ASSIGN_OR_RETURN(uint64_t next, PositionOf(request.cursor(), window));
  const auto wanted = [&](uint64_t number) {
    const v1::Event& event = window.at(number);
    return (for_admin || !IsOnlyForAdmins(event.type())) && Passes(event, request.filter());
  };
  if (request.last() > 0) {
    const uint64_t oldest = std::exchange(next, window.end);
    for (uint64_t at = window.end, found = 0;
         at > oldest && std::cmp_less(found, request.last());) {
      if (!wanted(--at)) continue;
      next = at;
      ++found;
    }
  }
  const int size = request.page_size() == 0 ? limits::kPageSize
                                            : std::min(request.page_size(), limits::kPageSize);
  for (size_t bytes = 0;
       next < window.end && response.events_size() < size && bytes < limits::kPageBytes; ++next) {
    if (!wanted(next)) continue;
    v1::Event& event = *response.add_events() = window.at(next);
    event.set_cursor(CursorAt(next + 1));
    bytes += event.ByteSizeLong();
  }
  response.set_cursor(CursorAt(next));
  response.set_more(next < window.end);
  return absl::OkStatus();
}

}  // namespace fairshare
