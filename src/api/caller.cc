#include "api/caller.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "api/specs.h"
#include "base/text.h"
#include "scheduler/accounting/accounts.h"
#include "scheduler/tables/routing.h"

namespace fairshare {

namespace {

std::string BoundText(const CoreView& view, const Quantities& amounts, KindSet kinds) {
  std::vector<std::string> terms;
  for (const Kind kind : kinds)
    terms.push_back(absl::StrCat(view.kinds.name(kind), "=", view.kinds.Text(kind, amounts[kind])));
  return absl::StrJoin(terms, ",");
}

void AddLimits(const CoreView& view, const Queue& queue, const AppSettings& app,
               v1::UsableQueue& out) {
  const auto add = [&](const std::string& most, absl::string_view whom) {
    if (!most.empty())
      out.add_limits(absl::StrCat("at most ", most, " for ", whom, " in ", queue.path));
  };
  const auto add_quota = [&](const AccountKey& key, absl::string_view whom) {
    const Quota* const quota = QuotaFor(queue, key);
    if (quota == nullptr) return;
    add(BoundText(view, quota->max, quota->kinds), whom);
    if (quota->max_apps) add(Counted(*quota->max_apps, "running app"), whom);
  };
  add_quota({Holder::kUser, app.user}, "you");
  for (const std::string& group : app.groups) add_quota({Holder::kGroup, group}, "group " + group);
  add_quota({Holder::kApp, "*"}, "one app");
  add(BoundText(view, queue.max_allocation, queue.max_allocation_kinds), "one allocation");
  add_quota({Holder::kEveryone, "*"}, "everybody together");
  add(BoundText(view, queue.max, queue.max_kinds), "everybody together");
}

}  // namespace

void DescribeQueuesFor(Scheduler& scheduler, const AppSpec& app, bool may_administer,
                       v1::GetCallerResponse& response) {
  const CoreView& view = scheduler.view();
  const AppSettings& settings = app.settings;
  const Queue* const routed = scheduler.LeafFor(app).value_or(nullptr);
  if (routed != nullptr) response.set_default_queue(routed->path);
  for (const std::unique_ptr<Queue>& leaf : view.tree.queues()) {
    if (response.queues_size() == limits::kPageSize) break;
    if (!leaf->is_leaf() || (leaf->origin == QueueOrigin::kCreated && leaf.get() != routed) ||
        !CheckUsable(*leaf, settings, app.ignores_access_lists).ok())
      continue;
    v1::UsableQueue& out = *response.add_queues();
    const RequestRules& rules = leaf->settings.rules;
    out.set_path(leaf->path);
    out.set_admin(app.ignores_access_lists ||
                  (may_administer && Administers(*leaf, settings.user, settings.groups)));
    if (rules.max_time_limit)
      out.set_max_time_limit_seconds(absl::ToDoubleSeconds(*rules.max_time_limit));
    if (rules.default_time_limit)
      out.set_default_time_limit_seconds(absl::ToDoubleSeconds(*rules.default_time_limit));
    CopyMap(rules.default_resources, *out.mutable_default_resources());
    for (const Queue* queue = leaf.get(); queue != nullptr; queue = queue->parent)
      AddLimits(view, *queue, settings, out);
  }
}

}  // namespace fairshare
