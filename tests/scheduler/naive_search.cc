#include "scheduler/naive_search.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "scheduler/accounting/keys.h"

namespace fairshare {
namespace {

using Requests = std::vector<const Request*>;

struct Choice {
  const Request* request = nullptr;
  KindSet competes_as;
  double standing = kNoShare;
  double owed_hours = 0;  // Summed over the contenders below.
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

Quantities UsageOf(const CoreView& view, const Contender& contender) {
  return UsageWhere(view, [&](const App& app) { return IsWithin(*app.contender, contender); });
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

bool Covered(const Contender& contender, const Quantities& usage, const Request& request) {
  int named = 0;
  int short_of = 0;
  for (const Kind kind : request.shape->kinds & contender.min_kinds) {
    ++named;
    if (usage[kind] < contender.queue->min[kind]) ++short_of;
  }
  return contender.promoted || (named > 0 && named == short_of);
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

std::vector<double> Ratios(const Contender& contender, const Quantities& usage, KindSet kinds) {
  std::vector<double> ratios;
  for (const Kind kind : kinds) {
    const double inverse = contender.inverse_share[kind];
    ratios.push_back(inverse == 0 ? kNoShare : static_cast<double>(usage[kind]) * inverse);
  }
  std::ranges::sort(ratios);
  return ratios;
}

Choice ChooseAmongApps(const CoreView& view, const Contender& owner, Requests requests) {
  const Request* const first = FirstInLeaf(view, *owner.queue, requests);
  const Quantities usage = UsageOf(view, owner);
  std::erase_if(requests, [&](const Request* request) {
    return Ratios(owner, usage, request->shape->kinds).back() >= 1;
  });
  const Request* const short_of =
      requests.empty() ? first : FirstInLeaf(view, *owner.queue, requests);
  return {MayTakeTurnOf(owner, first->shape->kinds, short_of->shape->kinds) ? first : short_of,
          short_of->shape->kinds};
}

const Part& PartOf(const Contender& contender, KindSet kinds) {
  return **std::ranges::find(contender.parts, kinds, [](const auto& part) { return part->kinds; });
}

Choice Choose(const CoreView& view, const Contender& parent, const Requests& requests) {
  if (parent.has_apps) return ChooseAmongApps(view, parent, requests);
  std::vector<const Contender*> children(parent.queue->children.begin(),
                                         parent.queue->children.end());
  for (const auto& [name, user] : parent.queue->users) children.push_back(&user);
  std::vector<
      std::tuple<bool, double, std::pair<bool, double>, uint64_t, const Request*, KindSet, double>>
      ranking;
  for (const Contender* const child : children) {
    Requests below = requests;
    std::erase_if(below,
                  [&](const Request* request) { return !IsWithin(*request->contender, *child); });
    if (below.empty()) continue;
    const Quantities usage = UsageOf(view, *child);
    const bool covered = std::ranges::any_of(
        below, [&](const Request* request) { return Covered(*child, usage, *request); });
    if (covered)
      std::erase_if(below,
                    [&](const Request* request) { return !Covered(*child, usage, *request); });
    const Choice choice = Choose(view, *child, below);
    const std::vector<double> ratios = Ratios(*child, usage, choice.competes_as);
    const Part& part = PartOf(*child, choice.competes_as);
    const double debt = std::min(0.0, choice.owed_hours + kWellOwedHours);
    ranking.emplace_back(
        !covered,
        std::max(ratios.front(), std::min(ratios.back(), choice.standing)) +
            LagTerm(part, part.owed_hours + debt),
        Weighed(view, usage, parent.queue->settings.policy, child->effective_weight), child->age,
        choice.request, choice.competes_as, choice.owed_hours + part.owed_hours);
  }
  std::ranges::sort(ranking);
  return {std::get<4>(ranking.front()), std::get<5>(ranking.front()), std::get<1>(ranking.front()),
          std::get<6>(ranking.front())};
}

}  // namespace

bool MayGrant(const CoreView& view, const Request& request, const Node& node) {
  const Shape& shape = *request.shape;
  if (request.pending == 0 || node.state != NodeState::kReady ||
      !shape.amounts.FitsIn(node.free, shape.kinds) ||
      !Matches(shape.pool->selector, node.facts.spec)) {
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
