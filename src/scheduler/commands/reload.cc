#include "scheduler/commands/reload.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "base/status.h"
#include "scheduler/accounting/history.h"

namespace fairshare {
namespace {

// Which accounts have a quota, and on what. The amounts may change under an app, but not this.
std::vector<std::string> OutlineOf(const std::vector<Limit>& limits) {
  std::vector<std::string> outline;
  for (const Limit& limit : limits) {
    outline.push_back(
        absl::StrCat(static_cast<int>(limit.holder), limit.max_apps ? "+" : "-", limit.name));
    for (const NamedAmounts* const named : {&limit.max.amounts, &limit.max.percents}) {
      for (const auto& [kind, amount] : *named) outline.push_back(kind);
    }
  }
  return outline;
}

// What a new config means for the queues that exist.
class ReloadPlan {
 public:
  ReloadPlan(const QueueTree& tree, const Config& config) {
    ListSpecs(config.root, "root");
    for (const std::unique_ptr<Queue>& queue : tree.queues()) Judge(*queue);
  }

  std::vector<Queue*> doomed;
  std::vector<Queue*> with_other_bounds;
  absl::flat_hash_map<std::string, QueueSettings> last_settings;  // Of doomed leaves, by path.
  absl::flat_hash_set<const Queue*> to_empty;  // Their apps are taken out and put back.

 private:
  struct Future {
    const QueueSettings* settings;
    bool leaf;
    std::string path;
  };

  void ListSpecs(const QueueSpec& spec, const std::string& path) {
    in_file_[absl::AsciiStrToLower(path)] = {&spec.settings, spec.is_leaf(), path};
    for (const QueueSpec& child : spec.children)
      ListSpecs(child, absl::StrCat(path, ".", child.settings.name));
  }

  // Null if the queue goes. One that drains always does, and is made again if it is still needed.
  const Future* FutureOf(const Queue& queue) {
    if (queue.origin == QueueOrigin::kDraining) return nullptr;
    if (const auto listed = in_file_.find(absl::AsciiStrToLower(queue.path));
        listed != in_file_.end()) {
      return &(futures_[&queue] = listed->second);
    }
    const auto parent = futures_.find(queue.parent);
    if (queue.origin != QueueOrigin::kCreated || parent == futures_.end() || parent->second.leaf)
      return nullptr;
    const QueueSettings& settings = created_.emplace_back(
        QueueTree::CreatedSettings(*parent->second.settings, queue.settings.name, queue.is_leaf()));
    const Future future{&settings, queue.is_leaf(),
                        absl::StrCat(parent->second.path, ".", settings.name)};
    return &(futures_[&queue] = future);
  }

  void Judge(Queue& queue) {
    const Future* const future = FutureOf(queue);
    if (future == nullptr) doomed.push_back(&queue);
    if (queue.is_leaf() && queue.apps > 0 && (future == nullptr || !future->leaf))
      last_settings[queue.path] = SettingsToDrainUnder(queue);
    if (future == nullptr || to_empty.contains(queue.parent) || future->path != queue.path ||
        future->leaf != queue.is_leaf() ||
        (queue.is_leaf() &&
         (future->settings->divides_among_users() != queue.settings.divides_among_users() ||
          future->settings->contention.grace != queue.settings.contention.grace)) ||
        OutlineOf(future->settings->limits) != OutlineOf(queue.settings.limits) ||
        (queue.origin == QueueOrigin::kCreated &&
         in_file_.contains(absl::AsciiStrToLower(queue.path)))) {
      to_empty.insert(&queue);
    } else if (future->settings->max != queue.settings.max ||
               future->settings->limits != queue.settings.limits ||
               future->settings->max_allocation != queue.settings.max_allocation) {
      with_other_bounds.push_back(&queue);
    }
  }

  absl::flat_hash_map<std::string, Future> in_file_;
  absl::flat_hash_map<const Queue*, Future> futures_;
  std::deque<QueueSettings> created_;
};

}  // namespace

absl::Status ReloadConfig(const Config& config, Tables& tables, Ledger& ledger, ShareKeeper& shares,
                          Holds& holds, Relocator& relocator) {
  KindTable kinds = tables.kinds;
  for (const auto& [name, unit] : config.kinds)
    RETURN_IF_ERROR(Within("resources", kinds.Declare(name, unit).status()));
  const ReloadPlan plan(tables.tree, config);

  tables.kinds = std::move(kinds);
  shares.NoteSettingsChange();
  ledger.SettleLags();

  // History that is switched on, or given another half-life, counts so from now.
  for (const std::unique_ptr<Queue>& queue : tables.tree.queues()) {
    queue->past = {queue->has_history ? PastUsageAt(*queue, tables.now, tables.tree) : 0,
                   tables.now};
  }

  std::vector<App*> displaced;
  if (!plan.to_empty.empty()) {
    for (const auto& [id, app] : tables.apps.by_id()) {
      if (!app->retired() && plan.to_empty.contains(app->queue)) displaced.push_back(app.get());
    }
  }
  for (const App* const app : displaced) holds.DropAllOf(*app);
  for (App* const app : displaced) relocator.TakeOut(*app);
  for (const std::unique_ptr<Queue>& queue : tables.tree.queues()) {
    if (plan.to_empty.contains(queue.get())) ledger.Forget(*queue);
  }
  tables.tree.Reconfigure(config, plan.doomed, [](Queue& /*forgotten*/) {});
  relocator.PutAllBack([&](const App& app) -> Queue& {
    const auto kept = plan.last_settings.find(app.facts.queue);
    return tables.tree.LeafFor(app.facts.queue, app.facts.in_created_queue,
                               kept == plan.last_settings.end() ? nullptr : &kept->second);
  });
  ledger.ApplyNewBounds(plan.with_other_bounds);
  // The search relies on each entry's tier, which a new min can change.
  const auto& queues = tables.tree.queues();
  for (size_t left = queues.size(); left > 0; --left) ledger.Rekey(*queues[left - 1]);
  return absl::OkStatus();
}

}  // namespace fairshare
