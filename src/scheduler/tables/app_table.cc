#include "scheduler/tables/app_table.h"

#include <limits>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

App& AppTable::Add(AppFacts facts) {
  App& app = *(by_id_[facts.id] = std::make_unique<App>());
  app.facts = std::move(facts);
  const AppSettings& settings = app.facts.settings;
  by_name_[NameKeyOf(app)] = &app;
  if (!settings.retry_key.empty()) by_retry_key_[{settings.retry_key, settings.user}] = &app;
  if (app.live()) ++live_;
  return app;
}

void AppTable::End(App& app, AppOutcome outcome, absl::Time now) {
  by_name_.erase(NameKeyOf(app));
  app.facts.outcome = outcome;
  app.facts.ended = now;
  by_name_[NameKeyOf(app)] = &app;
  --live_;
}

void AppTable::Erase(App& app) {
  by_name_.erase(NameKeyOf(app));
  by_retry_key_.erase({app.facts.settings.retry_key, app.facts.settings.user});
  by_id_.erase(app.id());
}

App* AppTable::Find(AppId id) const {
  const auto found = by_id_.find(id);
  return found == by_id_.end() ? nullptr : found->second.get();
}

absl::StatusOr<App*> AppTable::Require(AppId id) const {
  if (App* const app = Find(id)) return app;
  if (id == AppId{} || id > last_id_) return NotFound("there is no app ", Number(id));
  return NotFound("app ", Number(id), " ended too long ago to be remembered");
}

absl::StatusOr<App*> AppTable::RequireNamed(const std::string& name,
                                            const std::string& user) const {
  const auto first_live = by_name_.lower_bound({name, true, AppId{}});
  const auto end = by_name_.upper_bound({name, true, AppId{std::numeric_limits<uint64_t>::max()}});
  constexpr size_t kMostListed = 10;
  std::vector<App*> mine;
  std::vector<App*> all;
  for (auto at = first_live; at != end && mine.size() <= kMostListed; ++at) {
    if (at->second->facts.settings.user == user) mine.push_back(at->second);
    if (all.size() <= kMostListed) all.push_back(at->second);
  }
  std::vector<App*>& live = mine.empty() ? all : mine;
  if (live.size() == 1) return live.front();
  if (live.size() > 1) {
    const bool more = live.size() > kMostListed;
    if (more) live.pop_back();
    return Invalid("several live apps are named ", Quoted(name), "; give one of their ids: ",
                   absl::StrJoin(live, ", ",
                                 [](std::string* out, const App* app) {
                                   absl::StrAppend(out, Number(app->id()));
                                 }),
                   more ? ", ..." : "");
  }
  if (first_live != by_name_.begin()) {
    App* const newest = std::prev(first_live)->second;
    if (newest->facts.settings.name == name) return newest;
  }
  return NotFound("there is no app named ", Quoted(name));
}

App* AppTable::FindRetry(const std::string& user, const std::string& retry_key) const {
  const auto found = by_retry_key_.find({retry_key, user});
  return found == by_retry_key_.end() ? nullptr : found->second;
}

}  // namespace fairshare
