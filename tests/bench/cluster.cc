#include "bench/cluster.h"

#include "absl/strings/str_cat.h"
#include "support/random_cluster.h"

namespace fairshare {
namespace {

Config WithLimits(Config config, std::vector<Limit> limits) {
  config.root.settings.limits = std::move(limits);
  return config;
}

void Require(const absl::Status& status) {
  if (!status.ok()) throw absl::BadStatusOrAccess(status);
}

}  // namespace

Config TwoLevels(TreeSize size, std::vector<std::string>& leaves) {
  Config config{.root = {.settings = {.name = "root"}}};
  for (int p = 0; p < size.parents; ++p) {
    QueueSpec& parent = config.root.children.emplace_back();
    parent.settings = {.name = absl::StrCat("p", p), .weight = 1.0 + p % 3};
    for (int leaf = 0; leaf < size.leaves_each; ++leaf) {
      parent.children.push_back(
          {.settings = {.name = absl::StrCat("q", leaf), .weight = 1.0 + leaf % 3}});
      leaves.push_back(absl::StrCat("root.p", p, ".q", leaf));
    }
  }
  return config;
}

AppSpec BenchApp(const std::string& queue, double cpus, int64_t count) {
  return {.settings = {.name = "app", .user = "user"},
          .queue = queue,
          .requests = {
              {.name = "r", .number = count, .resources = {{"cpu", cpus}, {"memory", 4 * kGi}}}}};
}

BenchCluster::BenchCluster(TreeSize size, int nodes, std::vector<Limit> limits)
    : core_(std::make_unique<Scheduler>(
          WithLimits(TwoLevels(size, leaves_), std::move(limits)),
          SchedulerOptions{.timeouts = {.node_unreachable = absl::Seconds(30),
                                        .node_lost = absl::Minutes(5)}})) {
  for (int i = 0; i < nodes; ++i) node_names_.push_back(absl::StrCat("node-", i));
}

void BenchCluster::Submit(const AppSpec& app) { Require(core_->Submit(app).status()); }

void BenchCluster::Fill() {
  std::vector<Registration> nodes;
  nodes.reserve(node_names_.size());
  for (const std::string& name : node_names_) {
    nodes.push_back({.node = {.name = name, .capacity = {{"cpu", 16}, {"memory", 64 * kGi}}}});
  }
  Require(core_->Register(std::move(nodes)));
  core_->ScheduleFully();
  running_.resize(node_names_.size());
  for (Node* const node : core_->changes().nodes_with_orders) Obey(*node);
  core_->ClearChanges();
}

void BenchCluster::Obey(Node& node) {
  TakeOrders(core_->state(), node, orders_);
  for (const Allocation* const allocation : orders_.start)
    running_[Number(node.id()) - 1].push_back(allocation->facts.id);
}

size_t BenchCluster::Beat(bool release) {
  const size_t round = beats_ / node_names_.size();
  // Each node beats once a second, and the loop reads the clock for every batch.
  now_ += absl::Nanoseconds(1'000'000'000 / node_names_.size());
  core_->AdvanceTo(now_);
  const size_t index = beats_++ % node_names_.size();
  std::vector<AllocationId>& running = running_[index];
  Exit exit;
  const size_t exits = release && !running.empty() ? 1 : 0;
  if (exits > 0) {
    // The stride takes allocations of every age.
    exit.allocation = std::exchange(running[round * 7 % running.size()], running.back());
    running.pop_back();
  }
  Node& node = *core_->state().nodes.Find(node_names_[index]);
  Require(core_->Beat(node, {node.sequence + 1, node.told_through, {&exit, exits}}));
  core_->Schedule();
  Obey(node);
  core_->ClearChanges();
  return orders_.start.size();
}

}  // namespace fairshare
