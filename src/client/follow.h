// Follows an app to its end, through restarts of the daemon.
#pragma once

#include "absl/functional/function_ref.h"
#include "api/client.h"

namespace fairshare {

// From the event after `cursor`. `on_change` gets each allocation that something has happened to,
// as it then is, and may get it twice. Returns the app once it has ended and holds nothing.
absl::StatusOr<v1::App> FollowApp(Client& client, uint64_t app, uint64_t cursor,
                                  absl::FunctionRef<void(const v1::Allocation&)> on_change);

absl::StatusOr<std::vector<v1::Allocation>> AllocationsOfApp(Client& client, uint64_t app);
// The position of the app's latest event.
absl::StatusOr<uint64_t> CursorOfApp(Client& client, uint64_t app);

inline bool HasSeveral(const v1::App& app) {
  return app.running() + app.pending() + app.finished() + app.failed() + app.cancelled() > 1;
}

inline bool HasSucceeded(const v1::App& app) {
  return app.state() == v1::APP_STATE_FINISHED && app.cancelled() == 0;
}

// "3 succeeded, 1 failed".
inline std::string TallyText(const v1::App& app) {
  return absl::StrCat(app.finished(), " succeeded, ", app.failed(), " failed",
                      app.cancelled() > 0 ? absl::StrCat(", ", app.cancelled(), " cancelled") : "");
}

}  // namespace fairshare
