// YuniKorn orders siblings by usage / guarantee. Where there is no guarantee it divides by the
// nearest max, or else by the cluster. So that divisor is the weight.
#include <cmath>

#include "config/import/yunikorn.h"

namespace fairshare {
namespace {

// 0 if the queue itself says nothing of the kind.
double OwnDivisor(const QueueSettings& queue, const std::string& kind) {
  for (const NamedAmounts* const amounts : {&queue.min.amounts, &queue.max.amounts}) {
    if (amounts->contains(kind)) return amounts->at(kind);
  }
  return 0;
}

// A weight is one number, so it follows the kind that most have a guarantee, or else a max, in.
// Among equals the first by name wins, which favours cpu and then gpu.
std::string LeadingKind(const std::vector<QueueSettings*>& siblings) {
  std::map<std::string, std::pair<int, int>> votes;
  for (const QueueSettings* const queue : siblings) {
    for (const auto& [kind, amount] : queue->min.amounts) ++votes[kind].first;
    for (const auto& [kind, amount] : queue->max.amounts) votes[kind].second += amount > 0 ? 1 : 0;
  }
  const auto best =
      std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
  return best == votes.end() ? "" : best->first;
}

bool KindsDisagree(const std::vector<QueueSettings*>& siblings, const std::string& leading) {
  std::map<std::string, double> ratios;
  for (const QueueSettings* const queue : siblings) {
    const NamedAmounts& min = queue->min.amounts;
    if (!min.contains(leading)) continue;
    for (const auto& [kind, amount] : min) {
      const double ratio = amount / min.at(leading);
      if (std::abs(ratios.emplace(kind, ratio).first->second / ratio - 1) > 0.01) return true;
    }
  }
  return false;
}

}  // namespace

void WeighByGuarantees(DraftQueue& parent, const NamedAmounts& max) {
  std::vector<QueueSettings*> siblings;
  siblings.reserve(parent.children.size() + 1);
  for (DraftQueue& child : parent.children) siblings.push_back(&child.settings);
  if (parent.child_template) siblings.push_back(&*parent.child_template);
  const std::string kind = LeadingKind(siblings);
  double sum = 0;
  for (const QueueSettings* const queue : siblings) sum += OwnDivisor(*queue, kind);
  if (siblings.size() < 2 || sum == 0) return;
  const bool is_bounded = max.contains(kind) && max.at(kind) > 0;
  const double otherwise = is_bounded ? max.at(kind) : sum;
  bool guessed = false;
  for (QueueSettings* const queue : siblings) {
    const double own = OwnDivisor(*queue, kind);
    queue->weight = own > 0 ? own : otherwise;
    guessed |= own == 0 && !is_bounded;
  }
  const double least = std::ranges::min(siblings, {}, &QueueSettings::weight)->weight;
  for (QueueSettings* const queue : siblings)
    queue->weight = std::round(queue->weight / least * 1000) / 1000;
  if (guessed) {
    parent.notes.Add(
        parent.line, "YuniKorn weighs a child with no guarantee or max of ", kind,
        " as the whole cluster; the sum of its siblings stands in, unless you give --capacity");
  }
  if (KindsDisagree(siblings, kind)) {
    parent.notes.Add(parent.line, "its children's weights follow their guarantees of ", kind,
                     "; those of other kinds are in other proportions");
  }
  FitWeights(parent);
}

}  // namespace fairshare
