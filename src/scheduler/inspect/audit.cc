#include "scheduler/inspect/audit.h"

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "absl/strings/str_cat.h"
#include "scheduler/accounting/accounts.h"
#include "scheduler/accounting/entries.h"
#include "scheduler/accounting/limits.h"
#include "scheduler/accounting/pending.h"
#include "scheduler/inspect/findings.h"
#include "scheduler/placement/room.h"

namespace fairshare {
namespace {

struct Sums {
  Quantities usage;
  Quantities demand;
  int64_t running = 0;
  int64_t pending = 0;
  int64_t apps = 0;
  int64_t started_apps = 0;
  std::set<std::pair<NodeId, std::string>> volumes;

  void AddVolumes(const Allocation& allocation) {
    for (const auto& [name, volume] : allocation.facts.heavy.get()->volumes) {
      if (!volumes.emplace(allocation.facts.node, name).second) continue;
      usage[kDisk] += volume.bytes;
      demand[kDisk] += volume.bytes;
    }
  }

  void Add(const Quantities& each, int64_t more_running, int64_t more_pending) {
    usage.AddTimes(each, each.Kinds(), more_running);
    demand.AddTimes(each, each.Kinds(), more_running + more_pending);
    running += more_running;
    pending += more_pending;
  }
};

class Auditor : Findings {
 public:
  explicit Auditor(const CoreView& view) : Findings(view.kinds), view_(view) {}

  std::vector<std::string> Run() && {
    Quantities capacity;
    for (const auto& [id, node] : view_.nodes.by_id()) {
      CheckNode(*node);
      if (node->in_service()) capacity += node->capacity.quantities();
    }
    About("the cluster");
    ExpectEqual("capacity", view_.nodes.capacity(), capacity);
    for (const auto& [id, app] : view_.apps.by_id()) CheckApp(*app);
    for (const auto& [selector, pool] : view_.placer.index().pools()) CheckPool(pool);
    for (const auto& queue : view_.tree.queues()) CheckQueue(*queue);
    About("the cluster");
    Expect(remembered_ == view_.allocations.size(), "some allocations belong to no app");
    Expect(shapes_ == view_.placer.shapes().size(), "some shapes belong to no pool");
    AuditRoom(view_, *this);
    return TakeProblems();
  }

 private:
  using Findings::ExpectEqual;
  void ExpectEqual(const Totals& cached, const Sums& actual) {
    ExpectEqual("usage", cached.usage(), actual.usage);
    ExpectEqual("demand", cached.demand(), actual.demand);
    Expect(cached.running() == actual.running && cached.pending() == actual.pending,
           "the counts of allocations are wrong");
  }

  bool KeysAreCurrent() const { return view_.shares.keys_current(); }

  void CheckNode(const Node& node) {
    About("node " + node.facts.spec.name);
    Quantities free = node.state == NodeState::kLost ? Quantities() : node.capacity.quantities();
    for (size_t place = 0; place < node.allocations.size(); ++place) {
      const Allocation& allocation = *node.allocations[place];
      Expect(allocation.node == &node && allocation.node_place == place &&
                 allocation.facts.state != AllocationState::kEnded,
             "it lists an allocation that is not running there");
      free -= allocation.request->shape->amounts;
      ++running_[allocation.request];
      if (allocation.facts.heavy.get() == nullptr) continue;
      const Terms* const terms = allocation.facts.terms.get();
      const Quantities models =
          terms == nullptr ? Quantities() : view_.kinds.ToQuantities(terms->models).value();
      for (Sums* const sums : SumsOf(*allocation.request)) {
        sums->AddVolumes(allocation);
        sums->usage += models;
        sums->demand += models;
      }
    }
    for (const auto& [id, room] : node.leftovers) free -= room.quantities();
    ExpectEqual("free room", Unused(node), free);
    Expect(node.state != NodeState::kLost || node.allocations.empty(), "it is lost but has work");
    Expect(node.in_service() != node.pools.empty(), "its place in the index is wrong");
    for (const auto& [id, member] : node.pools) {
      const NodeOrder::Entry& entry = member.second->by_room;
      Expect(Matches(member.first->selector, node.facts.spec), "it is in a wrong pool");
      if (node.unindexed) continue;
      Expect(entry.linked() == (node.state == NodeState::kReady) &&
                 (!entry.linked() || entry.key() == PackingKeyOf(node)),
             "the index has the wrong room for it");
    }
  }

  // Those of its app, and of each queue and account on its path.
  std::vector<Sums*> SumsOf(const Request& request) {
    std::vector<Sums*> sums = {&app_sums_[request.app]};
    if (request.contender->is_user()) sums.push_back(&queue_sums_[request.contender]);
    for (const Queue* queue = request.app->queue; queue != nullptr; queue = queue->parent) {
      sums.push_back(&queue_sums_[queue]);
      for (const AccountKey& key : AccountKeysOf(*request.app, *queue)) {
        if (key.first != Holder::kDrivers || request.spec.driver)
          sums.push_back(&account_sums_[{queue, key}]);
      }
    }
    return sums;
  }

  void CheckApp(const App& app) {
    About(absl::StrCat("app ", Number(app.id())));
    int64_t listed_running = 0;
    for (const Allocation* at = app.oldest; at != nullptr; at = at->newer, ++remembered_) {
      Expect(view_.allocations.Find(at->facts.id) == at, "an allocation is not found by its id");
      if (at->facts.state != AllocationState::kEnded) ++listed_running;
    }
    const Sums& sums = app_sums_[&app];
    if (!app.retired()) {
      for (const auto& request : app.requests) CheckRequest(*request);
      CountInAccounts(app);
    }
    ExpectEqual(app.totals, sums);
    Expect(listed_running == sums.running, "it and the nodes list different allocations");
    Expect(app.retired() == (!app.live() && sums.running == 0), "it retired at the wrong time");
    for (const auto& [shape, ask] : app.asks) CheckAsk(ask);
  }

  void CheckRequest(const Request& request) {
    const int64_t running = running_[&request];
    const int64_t pending = PendingOf(request, running);
    Expect(request.running == running && request.pending == pending,
           "a request's counts are wrong");
    const bool listed = std::ranges::binary_search(request.ask->waiting, request.ordinal,
                                                   std::greater(), &Request::ordinal);
    Expect(listed == (pending > 0), "a request's place in line is wrong");
    const Shape& shape = *request.shape;
    const ShapeGroup& group = *request.ask->group;
    for (Sums* const sums : SumsOf(request)) sums->Add(shape.amounts, running, pending);
    group_running_[&group] += running;
    group_pending_[&group] += pending;
    demands_[group.demand].AddTimes(shape.amounts, shape.kinds,
                                    running + (group.viable ? pending : 0));
  }

  void CheckAsk(const Ask& ask) {
    const bool in_line = ask.heap_place != kNotInHeap;
    Expect(in_line != ask.waiting.empty(), "its place in line is wrong");
    if (!in_line || ask.waiting.empty() || !KeysAreCurrent()) return;
    Expect(KeyStillServes(*ask.app, AppKey(*ask.app, view_.tree)), "its order key is stale");
    OrderKey key = ask.app->key;
    key.request = ask.waiting.back()->ordinal;
    Expect(ask.group->waiting.slots()[static_cast<ptrdiff_t>(ask.heap_place)].key == key,
           "an entry has another key than it has");
  }

  void CheckPool(const NodePool& pool) {
    About("the node index");
    Expect(pool.by_room.IsSound() && pool.by_capacity.IsSound(), "an order is broken");
    for (const auto& [id, shape] : pool.shapes) {
      ++shapes_;
      Expect(!shape->groups.empty(), "it keeps a shape that nobody asks for");
      Expect(pool.grew || pool.shrank || shape->possible == NodeIndex::CouldEverHold(*shape),
             "it is wrong on whether a shape could ever fit");
      for (const auto& [leaf, group] : shape->groups) CheckGroup(*group);
    }
  }

  void CheckGroup(const ShapeGroup& group) {
    About("queue " + group.leaf->path);
    Expect(group.pending == group_pending_[&group] && group.running == group_running_[&group],
           "a shape's counts are wrong");
    Expect(group.barred_by == nullptr || FindLimitBar(group),
           "work is barred by a limit that has room");
    Expect(group.viable == IsViable(group), "a shape's viability is wrong");
    Expect(group.waiting.IsSound() && group.entry.linked() == Waits(group),
           "its apps are out of order");
    if (!group.entry.linked() || group.waiting.empty()) return;
    Expect(
        group.entry.key() == group.waiting.top().key && group.entry.summary() == SummaryOf(group),
        "a shape's entry is stale");
  }

  void CheckQueue(const Queue& queue) {
    About("queue " + queue.path);
    for (const auto& [key, account] : queue.accounts) CheckAccount(queue, key, account);
    CheckContender(queue);
    for (const auto& [name, user] : queue.users) {
      About(absl::StrCat("queue ", queue.path, ", user ", name));
      CheckContender(user);
    }
  }

  void CheckContender(const Contender& contender) {
    ExpectEqual(contender.totals, queue_sums_[&contender]);
    Expect(contender.lag == nullptr
               ? contender.parts.empty()
               : contender.lag->of == &contender &&
                     std::ranges::all_of(contender.lag->owed,
                                         [](double owed) { return std::isfinite(owed); }),
           "its lag is lost");
    for (const auto& part : contender.parts) {
      Expect(part->children.IsSound() && part->groups.IsSound(), "an order is broken");
      for (const auto& [pool, demand] : part->demands)
        ExpectEqual("runnable demand", demand.runnable, demands_[&demand]);
      if (contender.parent != nullptr) CheckEntry(*part);
    }
  }

  void CountInAccounts(const App& app) {
    for (const Queue* queue = app.queue; queue != nullptr; queue = queue->parent) {
      for (const AccountKey& key : AccountKeysOf(app, *queue)) {
        Expect(queue->accounts.contains(key), "one of its accounts is missing");
        Sums& sums = account_sums_[{queue, key}];
        ++sums.apps;
        if (app.facts.started) ++sums.started_apps;
      }
    }
  }

  void CheckAccount(const Queue& queue, const AccountKey& key, const Account& account) {
    const Sums& sums = account_sums_[{&queue, key}];
    About(absl::StrCat("queue ", queue.path, ", account of ", key.second));
    ExpectEqual(account.totals, sums);
    Expect(account.apps == sums.apps && sums.apps > 0, "its count of apps is wrong");
    Expect(account.quota == QuotaFor(queue, key), "it has the wrong limit");
    Expect(account.quota == nullptr || !account.quota->max_apps ||
               account.started_apps == sums.started_apps,
           "its count of started apps is wrong");
    About("queue " + queue.path);
  }

  void CheckEntry(const Part& part) {
    const WaitingSummary* const below = WaitingBelow(part);
    Expect(part.entry.linked() == (below != nullptr), "its place in its parent's order is wrong");
    if (!part.entry.linked() || below == nullptr) return;
    WaitingSummary summary = *below;
    summary.MarkUntried(part.owner->reopened);
    Expect(part.entry.summary() == summary, "its summary of waiting work is stale");
    if (!KeysAreCurrent()) return;
    const auto ratios = RatiosOf(*part.owner, part.kinds);
    Expect(std::pair(part.least_ratio, part.own_ratio) == ratios,
           "its usage / fair share is stale");
    Expect(part.entry.key() == KeyOf(part, StandingOf(part, ratios, LowestChildStanding(part)),
                                     WeightedMeasure(*part.owner, view_.tree)),
           "its order key is stale");
  }

  const CoreView& view_;
  absl::flat_hash_map<const Request*, int64_t> running_;
  absl::node_hash_map<const Contender*, Sums> queue_sums_;
  absl::node_hash_map<const App*, Sums> app_sums_;
  absl::flat_hash_map<const ShapeGroup*, int64_t> group_pending_;
  absl::flat_hash_map<const Demand*, Quantities> demands_;
  absl::flat_hash_map<const ShapeGroup*, int64_t> group_running_;
  absl::node_hash_map<std::pair<const Queue*, AccountKey>, Sums> account_sums_;
  size_t remembered_ = 0;
  size_t shapes_ = 0;
};

}  // namespace

std::vector<std::string> Audit(const CoreView& view) { return Auditor(view).Run(); }

}  // namespace fairshare
