#include "scheduler/execution/steering.h"

#include <algorithm>
#include <cmath>

namespace fairshare {
namespace {

// When so many nodes have refused a request that runs nowhere, the fault is the request's.
constexpr size_t kRefusalsToFail = 3;
constexpr size_t kMostAvoided = 64;
constexpr int kFailuresToAvoid = 3;
constexpr size_t kMostTroubledUsers = 1024;

// The first is short, as the fault may as well be a typo in the user's script.
absl::Duration PauseAfter(int pauses) {
  return std::min(absl::Seconds(10) * std::pow(6, pauses), absl::Hours(1));
}

}  // namespace

Shape* Steering::ShapeWithout(const Request& request, const std::vector<std::string>& nodes) {
  if (!nodes.empty() &&
      placer_.index().memberships() + tables_.nodes.in_cluster() > limits::kSelectorMatches / 2)
    return nullptr;
  Shape& shape = placer_.shapes().Intern(tables_.kinds.ToQuantities(request.spec.resources).value(),
                                         request.spec, request.insists_until.has_value(), nodes);
  if (nodes.empty() || ShapeTable::IsPlaceable(shape, *request.app->queue)) return &shape;
  if (shape.groups.empty()) placer_.shapes().Drop(shape);
  return nullptr;
}

Shape& Steering::ShapeFor(const Request& request) {
  Shape* shape = nullptr;
  const auto of_user = avoided_.find(request.app->facts.settings.user);
  if (of_user != avoided_.end() && request.spec.command != nullptr) {
    std::vector<std::string> nodes = request.refused_by;
    nodes.insert(nodes.end(), of_user->second.begin(), of_user->second.end());
    shape = ShapeWithout(request, nodes);
  }
  if (shape == nullptr) shape = ShapeWithout(request, request.refused_by);
  return shape != nullptr ? *shape : *ShapeWithout(request, {});
}

void Steering::Reshape(Request& request) {
  Shape& shape = ShapeFor(request);
  if (&shape == request.shape) return;
  holds_.DropAllOf(request);
  relocator_.Reshape(request, shape);
}

bool Steering::NoteRefusal(const Allocation& allocation) {
  Request& request = *allocation.request;
  const NodeSpec& node = allocation.node->facts.spec;
  std::vector<std::string>& refusers = request.refused_by;
  if (std::ranges::count(refusers, node.name) == 0) {
    const bool runs_elsewhere =
        !request.gang && (request.running > 1 || request.progress.finished > 0);
    if (refusers.size() + 1 >= (runs_elsewhere ? kMostAvoided : kRefusalsToFail)) return false;
    refusers.push_back(node.name);
  }
  Shape* const elsewhere = ShapeWithout(request, refusers);
  if (elsewhere == nullptr) {
    std::erase(refusers, node.name);
    return false;
  }
  if (elsewhere->groups.empty()) placer_.shapes().Drop(*elsewhere);
  Reshape(request);
  return true;
}

void Steering::NoteResult(const Allocation& allocation) {
  Node& node = *allocation.node;
  const std::string& user = allocation.request->app->facts.settings.user;
  const auto known = node.troubles.find(user);
  if (known != node.troubles.end() && known->second.avoided_until) return;
  if (!HasFailedQuickly(allocation.facts)) {
    if (known != node.troubles.end()) node.troubles.erase(known);
    return;
  }
  if (node.troubles.size() >= kMostTroubledUsers)
    std::erase_if(node.troubles, [](const auto& entry) { return !entry.second.avoided_until; });
  Trouble& trouble = node.troubles[user];
  if (++trouble.failures >= kFailuresToAvoid && tables_.nodes.in_cluster() > 1)
    Avoid(node, user, trouble);
}

void Steering::Avoid(Node& node, const std::string& user, Trouble& trouble) {
  trouble.failures = 0;
  std::vector<std::string>& nodes = avoided_[user];
  if (nodes.size() >= std::min(kMostAvoided, tables_.nodes.in_cluster() - 1)) return;
  nodes.push_back(node.facts.spec.name);
  // Only work that waits is at stake, so somebody who tries one job at a time is never kept long.
  const auto account = tables_.tree.root().accounts.find({Holder::kUser, user});
  if (account == tables_.tree.root().accounts.end() || account->second.totals.pending() == 0)
    trouble.pauses = 0;
  trouble.avoided_until = tables_.now + PauseAfter(trouble.pauses++);
  tables_.timers.Set({*trouble.avoided_until, TimerKind::kAvoidance, Number(node.id())});
  tables_.changes.avoided.emplace_back(&node, user);
  ReshapeAllOf(user);
}

void Steering::OnTimer(NodeId id) {
  Node* const node = tables_.nodes.Find(id);
  if (node == nullptr) return;
  for (auto& [user, trouble] : node->troubles) {
    if (trouble.avoided_until.value_or(absl::InfiniteFuture()) > tables_.now) continue;
    trouble.avoided_until.reset();
    std::erase(avoided_[user], node->facts.spec.name);
    if (avoided_[user].empty()) avoided_.erase(user);
    ReshapeAllOf(user);
  }
}

void Steering::ReshapeAllOf(const std::string& user) {
  for (const App* const app : tables_.apps.Of(user)) {
    for (const std::unique_ptr<Request>& request : app->requests) {
      if (request->spec.command != nullptr) Reshape(*request);
    }
  }
}

}  // namespace fairshare
