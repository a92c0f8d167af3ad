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

// Null if there is none.
absl::StatusOr<App*> AppTable::FindNamed(absl::string_view name, absl::string_view user) const {
  const auto first_live = by_name_.lower_bound({user, name, true, AppId{}});
  const auto end =
      by_name_.upper_bound({user, name, true, AppId{std::numeric_limits<uint64_t>::max()}});
  if (first_live == end) {
    App* const newest = first_live == by_name_.begin() ? nullptr : std::prev(first_live)->second;
    return newest != nullptr && newest->facts.settings.user == user &&
                   newest->facts.settings.name == name
               ? newest
               : nullptr;
  }
  if (std::next(first_live) == end) return first_live->second;
  constexpr size_t kMostListed = 10;
  std::vector<uint64_t> ids;
  auto at = first_live;
  for (; at != end && ids.size() < kMostListed; ++at) ids.push_back(Number(at->second->id()));
  return Invalid("several live apps are named ", Quoted(name),
                 "; give one of their ids: ", absl::StrJoin(ids, ", "), at == end ? "" : ", ...");
}

std::vector<AppId> AppTable::LiveNamed(absl::string_view name, absl::string_view user) const {
  std::vector<AppId> ids;
  for (auto at = by_name_.lower_bound({user, name, true, AppId{}});
       at != by_name_.end() && at->first == NameKey{user, name, true, at->second->id()}; ++at)
    ids.push_back(at->second->id());
  return ids;
}

absl::StatusOr<App*> AppTable::RequireNamed(const std::string& name,
                                            const std::string& user) const {
  ASSIGN_OR_RETURN(App* const own, FindNamed(name, user));
  if (own != nullptr) return own;
  const size_t slash = name.find('/');
  if (slash == std::string::npos)
    return NotFound("you have no app named ", Quoted(name), "; for another user's, give its id or ",
                    Quoted("USER/" + name));
  ASSIGN_OR_RETURN(App* const theirs, FindNamed(name.substr(slash + 1), name.substr(0, slash)));
  if (theirs != nullptr) return theirs;
  return NotFound("user ", Quoted(name.substr(0, slash)), " has no app named ",
                  Quoted(name.substr(slash + 1)));
}

std::vector<App*> AppTable::Of(const std::string& user) const {
  std::vector<App*> apps;
  for (auto at = by_name_.lower_bound({user, "", false, AppId{}});
       at != by_name_.end() && std::get<0>(at->first) == user; ++at) {
    if (!at->second->retired()) apps.push_back(at->second);
  }
  std::ranges::sort(apps, {}, &App::id);
  return apps;
}

App* AppTable::FindRetry(const std::string& user, const std::string& retry_key) const {
  const auto found = by_retry_key_.find({retry_key, user});
  return found == by_retry_key_.end() ? nullptr : found->second;
}

}  // namespace fairshare
