// Owns the apps, live and recently ended, and finds them by id, name or retry key.
#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/status/statusor.h"
#include "scheduler/model/app.h"

namespace fairshare {

class AppTable {
 public:
  // B-trees grow a node at a time, so no insertion pauses to rehash a million entries.
  using ById = absl::btree_map<AppId, std::unique_ptr<App>>;

  AppId NextId() { return last_id_ = AppId{Number(last_id_) + 1}; }
  AppId last_id() const { return last_id_; }
  void SkipThrough(AppId id) { last_id_ = id; }
  App& Add(AppFacts facts);
  void End(App& app, AppOutcome outcome, absl::Time now);
  void Erase(App& app);

  const ById& by_id() const { return by_id_; }
  size_t live() const { return live_; }

  App* Find(AppId id) const;
  absl::StatusOr<App*> Require(AppId id) const;
  // The user's live app of that name, else their newest. Several live ones are an error that lists
  // them. "USER/NAME" is another's.
  absl::StatusOr<App*> RequireNamed(const std::string& name, const std::string& user) const;
  std::vector<AppId> LiveNamed(absl::string_view name, absl::string_view user) const;
  App* FindRetry(const std::string& user, const std::string& retry_key) const;
  // Those that have not retired, oldest first.
  std::vector<App*> Of(const std::string& user) const;

 private:
  // User, name, whether it is live, and id. The views point into the apps.
  using NameKey = std::tuple<absl::string_view, absl::string_view, bool, AppId>;
  static NameKey NameKeyOf(const App& app) {
    return {app.facts.settings.user, app.facts.settings.name, app.live(), app.id()};
  }
  absl::StatusOr<App*> FindNamed(absl::string_view name, absl::string_view user) const;

  ById by_id_;
  absl::btree_map<NameKey, App*> by_name_;
  absl::btree_map<std::pair<absl::string_view, absl::string_view>, App*> by_retry_key_;
  AppId last_id_{};
  size_t live_ = 0;
};

}  // namespace fairshare
