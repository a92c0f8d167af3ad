// Opens and closes the accounts that an app is charged to, in every queue on its path.
#pragma once

#include <vector>

#include "scheduler/model/app.h"

namespace fairshare {

// The quota that holds for this key in this queue, or null.
const Quota* QuotaFor(const Queue& queue, const AccountKey& key);

// The keys of the accounts that the app has, or would have, in this queue.
std::vector<AccountKey> AccountKeysOf(const App& app, const Queue& queue);

// Whether the request's allocations count in this account of its app.
inline bool IsChargedTo(const Request& request, const Account& account) {
  return account.holder != Holder::kDrivers || request.spec.driver;
}

void OpenAccounts(App& app, uint64_t& last_account_id);
// An account goes with its last app.
void CloseAccounts(App& app);

}  // namespace fairshare
