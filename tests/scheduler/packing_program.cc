#include "scheduler/packing_program.h"

#include <algorithm>
#include <numeric>

#include "scheduler/sliver_filling.h"

namespace fairshare {
namespace {

// The coefficients of a sum, and last the bound that it may not pass.
using Row = std::vector<double>;

// The simplex method with Bland's rule, on a dictionary. The last row is the negated objective.
double Maximize(std::vector<Row> rows) {
  constexpr double kTiny = 1e-10;
  const size_t bound = rows[0].size() - 1;
  std::vector<size_t> names(bound + rows.size());  // Of the columns, and then of the rows.
  std::iota(names.begin(), names.end(), 0);
  while (true) {
    size_t in = bound;
    for (size_t i = 0; i < bound; ++i) {
      if (rows.back()[i] < -kTiny && (in == bound || names[i] < names[in])) in = i;
    }
    if (in == bound) return rows.back()[bound];
    std::vector<std::tuple<double, size_t, size_t>> limits;
    for (size_t i = 0; i + 1 < rows.size(); ++i) {
      if (rows[i][in] > kTiny)
        limits.emplace_back(rows[i][bound] / rows[i][in], names[bound + i], i);
    }
    const size_t out = std::get<2>(std::ranges::min(limits));
    std::swap(names[in], names[bound + out]);
    const double pivot = std::exchange(rows[out][in], 1);
    for (double& value : rows[out]) value /= pivot;
    for (Row& row : rows) {
      if (&row == &rows[out]) continue;
      const double factor = std::exchange(row[in], 0);
      for (size_t i = 0; i <= bound; ++i) row[i] -= factor * rows[out][i];
    }
  }
}

std::vector<const Demand*> DemandsWithShares(const CoreView& view) {
  std::vector<const Demand*> demands;
  for (const auto& [id, app] : view.apps.by_id()) {
    for (const auto& request : app->requests) {
      const Demand* const demand = request->group->demand;
      if (demand->last_share.share != RealQuantities{} && std::ranges::count(demands, demand) == 0)
        demands.push_back(demand);
    }
  }
  return demands;
}

}  // namespace

// Variable 0 is the answer. The others are the part of each share that is put on each node.
double PackablePartOfShares(const CoreView& view) {
  const std::vector<const Demand*> demands = DemandsWithShares(view);
  const size_t nodes = view.nodes.by_id().size();
  const Row zeros(2 + demands.size() * nodes);
  std::vector<Row> rows = {zeros};
  rows[0].front() = rows[0].back() = 1;
  for (size_t i = 0; i < demands.size(); ++i) {
    Row& placed = rows.emplace_back(zeros);
    placed[0] = 1;
    for (size_t node = 0; node < nodes; ++node)
      placed[1 + i * nodes + node] = (NodesFor(view, *demands[i]) >> node & 1U) == 1 ? -1 : 0;
  }
  for (size_t place = 1; const auto& [id, node] : view.nodes.by_id()) {
    for (const Kind kind : node->kinds) {
      Row& full = rows.emplace_back(zeros);
      full.back() = 1;
      for (size_t i = 0; i < demands.size(); ++i)
        full[place + i * nodes] = demands[i]->last_share.share[kind] /
                                  static_cast<double>(node->capacity.quantities()[kind]);
    }
    ++place;
  }
  rows.emplace_back(zeros)[0] = -1;
  return Maximize(std::move(rows));
}

}  // namespace fairshare
