#include "scheduler/naive_search.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <set>
#include <tuple>

#include "scheduler/accounting/keys.h"

namespace fairshare {
namespace {

using Requests = std::vector<const Request*>;

struct Choice {
  const Request* request = nullptr;
  KindSet competes_as;
  double ratio = std::numeric_limits<double>::infinity();
};

template <typename Filter>
Quantities UsageWhere(const CoreView& view, const Filter& counts) {
  Quantities usage;
  for (const auto& [id, node] : view.nodes.by_id()) {
    for (const Allocation* const allocation : node->allocations) {
      if (counts(*allocation->request->app)) usage += allocation->request->shape->amounts;
    }
  }
  return usage;
}

Quantities UsageOf(const CoreView& view, const Queue& queue) {
  return UsageWhere(view, [&](const App& app) { return IsWithin(*app.queue, queue); });
}

// Weight 0 last, then the measure over the weight.
std::pair<bool, double> Weighed(const CoreView& view, const Quantities& usage, Policy policy,
                                double weight) {
  if (policy == Policy::kFifo) return {false, 0};
  const bool by_memory = policy == Policy::kFair && usage[kMemory] > 0;
  double measure = 0;
  for (const Kind kind : usage.Kinds()) {
    if (!by_memory || kind == kMemory)
      measure = std::max(measure, static_cast<double>(usage[kind]) * view.tree.scale()[kind]);
  }
  return {weight == 0, weight == 0 ? (1 + measure) * 1e30 : measure / weight};
}

bool IsHeldBy(const Limit& limit, const Request& asking, const std::string& name,
              const Request& other) {
  const AppSettings& settings = other.app->facts.settings;
  switch (limit.holder) {
    case Holder::kUser:
      return settings.user == name;
    case Holder::kGroup:
      return std::ranges::count(settings.groups, name) > 0;
    case Holder::kApp:
      return other.app == asking.app;
    case Holder::kDrivers:
      return other.spec.driver;
    case Holder::kEveryone:
      break;
  }
  return true;
}

bool IsWithinLimit(const CoreView& view, const Queue& queue, const Limit& limit,
                   const std::string& name, const Request& asking) {
  Quantities held;
  std::set<const App*> started;
  for (const auto& [id, app] : view.apps.by_id()) {
    for (const auto& other : app->requests) {
      if (app->retired() || !IsWithin(*app->queue, queue) || !IsHeldBy(limit, asking, name, *other))
        continue;
      held.AddTimes(other->shape->amounts, other->shape->kinds, other->running);
      if (app->facts.started) started.insert(app.get());
    }
  }
  if (limit.holder == Holder::kDrivers && (!asking.spec.driver || held == Quantities()))
    return true;
  if (limit.max_apps && !asking.app->facts.started && std::ssize(started) >= *limit.max_apps)
    return false;
  const Quota& quota = queue.quotas.at({limit.holder, limit.name});
  return (held + asking.shape->amounts).FitsIn(quota.max, quota.kinds & asking.shape->kinds);
}

bool IsWithinLimits(const CoreView& view, const Queue& queue, const Request& asking) {
  const AppSettings& app = asking.app->facts.settings;
  for (const Limit& limit : queue.settings.limits) {
    for (const std::string& name :
         limit.holder == Holder::kGroup ? app.groups : std::vector{app.user}) {
      const bool has_own = queue.quotas.contains({limit.holder, name});
      if (limit.name == (has_own ? name : "*") && !IsWithinLimit(view, queue, limit, name, asking))
        return false;
    }
  }
  return true;
}

bool Covered(const Queue& queue, const Quantities& usage, const Request& request) {
  int named = 0;
  int short_of = 0;
  for (const Kind kind : request.shape->kinds & queue.min_kinds) {
    ++named;
    if (usage[kind] < queue.min[kind]) ++short_of;
  }
  return named > 0 && named == short_of;
}

const Request* FirstInLeaf(const CoreView& view, const Queue& leaf, const Requests& requests) {
  return std::ranges::min(requests, {}, [&](const Request* request) {
    const App& app = *request->app;
    const Quantities usage = UsageWhere(view, [&](const App& other) { return &other == &app; });
    return std::tuple(-app.facts.settings.priority,
                      Weighed(view, usage, leaf.settings.policy, app.facts.settings.weight),
                      app.id(), request->ordinal);
  });
}

double RatioOf(const Queue& queue, const Quantities& usage, KindSet kinds) {
  double ratio = 0;
  for (const Kind kind : kinds) {
    const double inverse = queue.inverse_share[kind];
    ratio =
        std::max(ratio, inverse == 0 ? Choice().ratio : static_cast<double>(usage[kind]) * inverse);
  }
  return ratio;
}

Choice ChooseInLeaf(const CoreView& view, const Queue& leaf, Requests requests) {
  const Request* const first = FirstInLeaf(view, leaf, requests);
  const Quantities usage = UsageOf(view, leaf);
  std::erase_if(requests, [&](const Request* request) {
    return RatioOf(leaf, usage, request->shape->kinds) >= 1;
  });
  const Request* const short_of = requests.empty() ? first : FirstInLeaf(view, leaf, requests);
  return {MayTakeTurnOf(leaf, first->shape->kinds, short_of->shape->kinds) ? first : short_of,
          short_of->shape->kinds};
}

Choice Choose(const CoreView& view, const Queue& queue, const Requests& requests) {
  if (queue.is_leaf()) return ChooseInLeaf(view, queue, requests);
  std::vector<std::tuple<bool, double, std::pair<bool, double>, std::pair<double, uint64_t>,
                         const Request*, KindSet>>
      ranking;
  for (const Queue* const child : queue.children) {
    Requests below = requests;
    std::erase_if(below,
                  [&](const Request* request) { return !IsWithin(*request->app->queue, *child); });
    if (below.empty()) continue;
    const Quantities usage = UsageOf(view, *child);
    const bool covered = std::ranges::any_of(
        below, [&](const Request* request) { return Covered(*child, usage, *request); });
    if (covered)
      std::erase_if(below,
                    [&](const Request* request) { return !Covered(*child, usage, *request); });
    const Choice choice = Choose(view, *child, below);
    const double ratio = RatioOf(*child, usage, choice.competes_as);
    ranking.emplace_back(!covered, std::min(ratio, choice.ratio),
                         Weighed(view, usage, queue.settings.policy, child->effective_weight),
                         std::pair(child->past_key, child->age), choice.request,
                         choice.competes_as);
  }
  std::ranges::sort(ranking);
  return {std::get<4>(ranking.front()), std::get<5>(ranking.front()), std::get<1>(ranking.front())};
}

}  // namespace

bool MayGrant(const CoreView& view, const Request& request, const Node& node) {
  const Shape& shape = *request.shape;
  if (request.pending == 0 || node.state != NodeState::kReady ||
      !shape.amounts.FitsIn(node.free, shape.kinds) ||
      !Matches(request.spec.selector, node.facts.spec.labels)) {
    return false;
  }
  for (const Queue* queue = request.app->queue; queue != nullptr; queue = queue->parent) {
    if (!IsWithinLimits(view, *queue, request)) return false;
    if (queue->max_kinds.empty()) continue;
    if (!(UsageOf(view, *queue) + shape.amounts).FitsIn(queue->max, queue->max_kinds & shape.kinds))
      return false;
  }
  return true;
}

const Request* NaiveNextGrant(const CoreView& view) {
  Requests fitting;
  for (const auto& [id, app] : view.apps.by_id()) {
    if (!app->live()) continue;
    for (const auto& request : app->requests) {
      if (std::ranges::any_of(view.nodes.by_id(), [&](const auto& node) {
            return MayGrant(view, *request, *node.second);
          })) {
        fitting.push_back(request.get());
      }
    }
  }
  return fitting.empty() ? nullptr : Choose(view, view.tree.root(), fitting).request;
}

}  // namespace fairshare
