// Who may drive an app, and for how long.
#pragma once

#include "base/status.h"
#include "scheduler/model/app.h"

namespace fairshare {

inline absl::Status CheckEpoch(const App& app, uint64_t epoch) {
  if (epoch == app.facts.epoch) return absl::OkStatus();
  if (!app.open()) return Invalid("app ", Number(app.id()), " is not open, so it has no epoch");
  return WrongState("app ", Number(app.id()), " is at epoch ", app.facts.epoch, ", not ", epoch,
                    epoch == 0 ? "; pass the epoch from submit or attach"
                               : "; only the client that attached last may drive it");
}

inline absl::Status HasEnded(const App& app) {
  return WrongState("app ", Number(app.id()), " has ended",
                    app.facts.outcome == AppOutcome::kLeaseExpired ? ": its lease ran out" : "");
}

inline void RenewLease(App& app, absl::Time now) {
  if (app.facts.settings.lease) app.lease_ends = now + *app.facts.settings.lease;
}

}  // namespace fairshare
