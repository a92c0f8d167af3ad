#include "client/follow.h"

#include <iostream>

#include "absl/time/clock.h"
#include "base/text.h"
#include "client/lookup.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {

absl::StatusOr<std::vector<v1::Allocation>> AllocationsOfApp(Client& client, uint64_t app) {
  v1::ListAllocationsRequest request;
  request.set_app_id(app);
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListAllocationsResponse>(request));
  return std::vector(list.allocations().begin(), list.allocations().end());
}

absl::StatusOr<uint64_t> CursorOfApp(Client& client, uint64_t app) {
  v1::GetAppRequest request;
  request.set_app_id(app);
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::GetAppResponse>(request));
  return response.cursor();
}

absl::StatusOr<v1::App> FollowApp(Client& client, uint64_t app, uint64_t cursor,
                                  absl::FunctionRef<void(const v1::Allocation&)> on_change) {
  v1::WatchAppEventsRequest request;
  request.set_app_id(app);
  request.set_cursor(cursor);
  v1::App latest;
  bool complained = false;
  const auto take = [&](const v1::WatchAppEventsResponse& page) {
    for (const v1::AppEvent& event : page.events()) on_change(event.allocation());
    request.set_cursor(page.cursor());
    latest = page.app();
    complained = false;
  };
  const auto catch_up = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const uint64_t now, CursorOfApp(client, app));
    ASSIGN_OR_RETURN(const std::vector<v1::Allocation> allocations, AllocationsOfApp(client, app));
    std::ranges::for_each(allocations, on_change);
    request.set_cursor(now);
    return absl::OkStatus();
  };
  for (absl::Status status; !(status = client.Watch(request, take)).ok();) {
    // Only history has it now.
    const bool is_forgotten = absl::IsNotFound(status);
    if (is_forgotten || absl::IsOutOfRange(status)) status = catch_up();
    if (is_forgotten && status.ok()) return FindApp(client, absl::StrCat(app));
    if (status.ok()) continue;
    if (!absl::IsUnavailable(status) && !absl::IsCancelled(status) &&
        !absl::IsResourceExhausted(status))
      return status;
    if (!std::exchange(complained, true))
      std::cerr << "fairshare: waiting for the daemon to come back; running work goes on\n";
    absl::SleepFor(absl::Milliseconds(100));
    // A plain call finds a daemon that answers.
    CursorOfApp(client, app).IgnoreError();
  }
  return latest;
}

}  // namespace fairshare
