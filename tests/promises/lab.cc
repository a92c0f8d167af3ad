#include "promises/lab.h"

#include <bit>

#include "absl/strings/str_cat.h"
#include "support/random_cluster.h"

namespace fairshare {
namespace {

NamedAmounts Units(double units) {
  return {{"gpu", units}, {"cpu", 8 * units}, {"memory", kGi * units}};
}

std::string PoolName(size_t pool) { return {static_cast<char>('a' + pool)}; }

void AddUser(Lab& lab, Dice& dice, int leaf, int most_units) {
  const int all = (1 << lab.pool_sizes.size()) - 1;
  Job job{.units_each = dice.Pick({1, 2, 4, 8, 8}),
          .pools = static_cast<unsigned>(dice.OneIn(2) ? all : dice.Between(1, all)),
          .longest = absl::Minutes(dice.Pick({40, 80, 160})),
          .has_time_limit = !dice.OneIn(3)};
  const int nodes = std::min(lab.NodesIn(job.pools & -job.pools), most_units / kUnitsOfANode);
  if (job.units_each == kUnitsOfANode && !dice.OneIn(3))
    job.members = static_cast<int>(std::bit_floor<unsigned>(dice.Between(1, nodes)));
  lab.parties.push_back({.name = absl::StrCat("u", lab.parties.size()),
                         .parent = leaf,
                         .max = dice.OneIn(6) ? job.units() * dice.Pick({1, 2, 4}) : kNoMax,
                         .job = job});
}

void AddQueues(Lab& lab, Dice& dice, int parent, int most_units) {
  for (int left = dice.Between(2, 3); left > 0; --left) {
    const int place = static_cast<int>(lab.parties.size());
    const int max = dice.OneIn(6) ? kUnitsOfANode * dice.Pick({1, 2, 4, 16}) : kNoMax;
    lab.parties.push_back({.name = absl::StrCat(lab.parties[parent].name, ".q", left),
                           .parent = parent,
                           .weight = dice.Between(1, 3),
                           .max = max});
    if (parent == 0 && dice.OneIn(3)) {
      AddQueues(lab, dice, place, max);
      continue;
    }
    for (int users = dice.Pick({1, 1, 2, 3}); users > 0; --users)
      AddUser(lab, dice, place, std::min(max, most_units));
  }
}

QueueSpec SpecOf(const Lab& lab, int place) {
  const Party& party = lab.parties[place];
  const auto bound = [&](int units) {
    return Bound{{{lab.scarce_kind, Units(units)[lab.scarce_kind]}}};
  };
  QueueSpec queue{.settings = {.name = party.name.substr(party.name.rfind('.') + 1),
                               .weight = 1.0 * party.weight}};
  if (party.max != kNoMax) queue.settings.max = bound(party.max);
  if (lab.preempts) queue.settings.contention.share_after = absl::Minutes(2);
  for (int below = place + 1; below < std::ssize(lab.parties); ++below) {
    const Party& child = lab.parties[below];
    if (child.parent != place) continue;
    if (!child.is_user()) {
      queue.children.push_back(SpecOf(lab, below));
    } else if (child.max != kNoMax) {
      queue.settings.limits.push_back({.name = child.name, .max = bound(child.max)});
    }
  }
  return queue;
}

}  // namespace

int Lab::NodesIn(unsigned pools) const {
  int nodes = 0;
  for (size_t pool = 0; pool < pool_sizes.size(); ++pool)
    nodes += (pools >> pool & 1U) == 1 ? pool_sizes[pool] : 0;
  return nodes;
}

Config Lab::QueueFile() const { return {.root = SpecOf(*this, 0)}; }

std::vector<NodeSpec> Lab::Nodes() const {
  std::vector<NodeSpec> nodes;
  for (size_t pool = 0; pool < pool_sizes.size(); ++pool) {
    for (int i = 0; i < pool_sizes[pool]; ++i)
      nodes.push_back({.name = absl::StrCat(PoolName(pool), i),
                       .capacity = Units(kUnitsOfANode),
                       .labels = {{"model", PoolName(pool)}}});
  }
  return nodes;
}

AppSpec Lab::AppOf(const Party& user, const Job& job, int64_t count, Dice& dice) const {
  RequestSpec request{.name = "r",
                      .number = count,
                      .resources = Units(job.units_each),
                      .placement = {.gang = job.members > 1}};
  for (auto& [kind, amount] : request.resources)
    amount *= kind == scarce_kind ? 1 : (1 + user.name.back() % 3) / 4.0;
  if (scarce_kind != "gpu") request.resources.erase("gpu");
  for (size_t pool = 0; NodesIn(job.pools) < NodesIn(~0U) && pool < pool_sizes.size(); ++pool) {
    if ((job.pools >> pool & 1U) == 1) request.selector["model"].push_back(PoolName(pool));
  }
  if (job.has_time_limit) request.time_limit = job.longest;
  return {.settings = {.name = "app",
                       .user = user.name,
                       .priority = dice.Pick({0, 0, 900}),
                       .weight = dice.Pick({1.0, 100.0})},
          .queue = parties[user.parent].name,
          .requests = {request}};
}

Lab RandomLab(Dice& dice, bool preempts) {
  Lab lab{.parties = {{.name = "root"}},
          .scarce_kind = dice.Pick({"gpu", "gpu", "cpu", "memory"}),
          .preempts = preempts};
  if (dice.OneIn(10)) {
    lab.pool_sizes = {4, 32, 64};
  } else {
    for (int pools = dice.Between(1, 3); pools > 0; --pools)
      lab.pool_sizes.push_back(dice.Pick({1, 2, 4, 8}));
    std::ranges::sort(lab.pool_sizes);
  }
  AddQueues(lab, dice, 0, kNoMax);
  return lab;
}

}  // namespace fairshare
