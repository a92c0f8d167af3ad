#include "scheduler/accounting/accounts.h"

#include <algorithm>

namespace fairshare {

const Quota* QuotaFor(const Queue& queue, const AccountKey& key) {
  if (queue.quotas.empty()) return nullptr;
  auto found = queue.quotas.find(key);
  if (found == queue.quotas.end()) found = queue.quotas.find({key.first, "*"});
  return found == queue.quotas.end() ? nullptr : &found->second;
}

std::vector<AccountKey> AccountKeysOf(const App& app, const Queue& queue) {
  const AppSettings& settings = app.facts.settings;
  std::vector<AccountKey> keys = {{Holder::kUser, settings.user}};
  for (const std::string& group : settings.groups) {
    if (std::ranges::count(keys, AccountKey(Holder::kGroup, group)) == 0)
      keys.emplace_back(Holder::kGroup, group);
  }
  // The other holders say nothing new unless they are limited.
  for (const Holder holder : {Holder::kEveryone, Holder::kApp, Holder::kDrivers}) {
    if (QuotaFor(queue, {holder, "*"}) != nullptr)
      keys.emplace_back(holder, holder == Holder::kApp ? std::to_string(Number(app.id())) : "*");
  }
  return keys;
}

void OpenAccounts(App& app, uint64_t& last_account_id) {
  app.under_max_apps = false;
  app.counts_as_started = app.facts.started.has_value();
  for (Queue* queue = app.queue; queue != nullptr; queue = queue->parent) {
    for (const AccountKey& key : AccountKeysOf(app, *queue)) {
      Account& account = queue->accounts[key];
      if (account.apps++ == 0) {
        std::tie(account.holder, account.name) = key;
        account.id = ++last_account_id;
        account.queue = queue;
        account.quota = QuotaFor(*queue, key);
      }
      app.accounts.push_back(&account);
      if (account.quota == nullptr || !account.quota->max_apps) continue;
      app.under_max_apps = true;
      if (app.counts_as_started) ++account.started_apps;
    }
  }
}

void CloseAccounts(App& app) {
  for (Account* const account : app.accounts) {
    if (app.counts_as_started && account->quota != nullptr && account->quota->max_apps)
      --account->started_apps;
    if (--account->apps == 0) account->queue->accounts.erase({account->holder, account->name});
  }
  app.accounts.clear();
}

}  // namespace fairshare
