#include "bench/cluster.h"

#include "absl/strings/str_cat.h"
#include "api/orders.h"
#include "base/prefetch.h"
#include "support/random_cluster.h"

namespace fairshare {
namespace {

Config Adjusted(Config config, const std::function<void(QueueSettings&)>& adjust) {
  if (!adjust) return config;
  adjust(config.root.settings);
  for (QueueSpec& parent : config.root.children) {
    adjust(parent.settings);
    for (QueueSpec& leaf : parent.children) adjust(leaf.settings);
  }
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

NodeSpec GpuNode() {
  return {.address = "gpu-node.cluster.example.org",
          .boot_id = "0f8fad5b-d9cb-469f-a165-70867728950e",
          .capacity = {{"cpu", 64}, {"memory", 512 * kGi}, {"disk", 2048 * kGi}, {"gpu", 8}},
          .labels = {{"gpu_model", "H100"}},
          .ports = {{31'000, 31'999}}};
}

AppSpec TrainingApp(const std::string& queue, int number) {
  Command command{.arguments = {"python", "train.py", "--config", "sweep.yaml"},
                  .directory = "/home/someone/experiments",
                  .output = "fairshare-%j-%i.out"};
  Environment::Variables variables;
  for (int i = 0; i < 30; ++i) variables[absl::StrCat("VARIABLE_", i)].assign(40, 'x');
  command.environment = Environment(variables);
  return {.settings = {.name = "train",
                       .user = absl::StrCat("user", number % 100),
                       .groups = {absl::StrCat("lab", number % 11)}},
          .queue = queue,
          .requests = {{.name = "r",
                        .number = 100'000,
                        .resources = {{"cpu", 8}, {"memory", 48 * kGi}, {"gpu", 1}},
                        .command = std::make_shared<const Command>(std::move(command)),
                        .time_limit = absl::Hours(1 + number % 24)}}};
}

BenchCluster::BenchCluster(TreeSize size, int nodes,
                           const std::function<void(QueueSettings&)>& adjust)
    : core_(std::make_unique<Scheduler>(
          Adjusted(TwoLevels(size, leaves_), adjust),
          SchedulerOptions{.timeouts = {.node_unreachable = absl::Seconds(30),
                                        .node_lost = absl::Minutes(5)}})) {
  for (int i = 0; i < nodes; ++i) node_names_.push_back(absl::StrCat("node-", i));
}

void BenchCluster::Submit(const AppSpec& app) { Require(core_->Submit(app).status()); }

void BenchCluster::Fill(int cpus) {
  Fill({NodeSpec{.capacity = {{"cpu", cpus}, {"memory", cpus * 4 * kGi}}}});
}

void BenchCluster::Fill(const std::vector<NodeSpec>& kinds) {
  first_node_ = Number(core_->view().nodes.last_id()) + 1;
  running_.resize(node_names_.size());
  std::vector<Registration> nodes;
  for (const std::string& name : node_names_) {
    nodes.emplace_back(Registration{kinds[nodes.size() % kinds.size()]}).node.name = name;
    if (nodes.size() == limits::kNodesPerMessage || &name == &node_names_.back())
      Require(core_->Register(std::exchange(nodes, {})));
  }
  for (bool settled = false; !settled; core_->ClearChanges()) {
    settled = core_->Schedule();
    ObeyOrders();
  }
}

void BenchCluster::AddOtherNodes(int count, bool heavy) {
  std::vector<Registration> nodes;
  NodeSpec node{.capacity = {{"cpu", 16}, {"memory", 64 * kGi}}, .labels = {{"sort", "other"}}};
  AppSpec app = BenchApp(leaves_.front(), 1, int64_t{16} * count);
  app.requests[0].selector["sort"] = {"other"};
  if (heavy) {
    node.capacity["gpu"] = 8;
    node.ports = {{31'000, 32'000}};
    node.volumes = {{"data", int64_t{1} << 40, true}};
    node.reserved[leaves_.front()] = {{"gpu", 2}};
    app.requests[0].placement = {.ports = 2, .volumes = {"data"}};
  }
  for (int i = 0; i < count; ++i)
    nodes.emplace_back(Registration{node}).node.name = absl::StrCat("other-", i);
  Submit(app);
  Require(core_->Register(std::move(nodes)));
  core_->ScheduleFully();
  core_->ClearChanges();
}

size_t BenchCluster::ObeyOrders() {
  size_t starts = 0;
  for (Node* const node : core_->changes().nodes_with_orders) {
    TakeOrders(core_->view().allocations, *node, orders_);
    std::vector<uint32_t>& running = running_[Number(node->id()) - first_node_];
    for (const Allocation* const allocation : orders_.start)
      running.push_back(Number(allocation->facts.id));
    for (const AllocationId stopped : orders_.stop) std::erase(running, Number(stopped));
    starts += orders_.start.size();
    if (!replies_) continue;
    reply_.clear();
    EncodeOrders(core_->view(), *node, orders_, [](const App& /*app*/) { return "token"; }, reply_);
  }
  return starts;
}

void BenchCluster::BeatAndSchedule(bool release) {
  const size_t round = beats_ / node_names_.size();
  // Each node beats once a second, and the loop reads the clock for every batch.
  now_ += absl::Nanoseconds(1'000'000'000 / node_names_.size());
  core_->AdvanceTo(now_);
  const size_t index = beats_++ % node_names_.size();
  std::vector<uint32_t>& running = running_[index];
  // A daemon reads the exit from a message that it has just received.
  const std::vector<uint32_t>& soon = running_[(index + 2) % running_.size()];
  if (!soon.empty()) Prefetch(soon.front(), soon.back());
  Exit exit;
  const size_t exits = release && !running.empty() ? 1 : 0;
  if (exits > 0) {
    // The stride takes allocations of every age.
    exit.allocation =
        AllocationId{std::exchange(running[round * 7 % running.size()], running.back())};
    running.pop_back();
  }
  Node& node = *core_->view().nodes.Find(node_names_[index]);
  Require(core_->Beat(node, {node.sequence + 1, node.told_through, {&exit, exits}}));
  core_->Schedule();
}

size_t BenchCluster::Beat(bool release) {
  BeatAndSchedule(release);
  const size_t starts = ObeyOrders();
  core_->ClearChanges();
  return starts;
}

size_t BenchCluster::BeatAndRecord() {
  BeatAndSchedule(/*release=*/true);
  if (!core_->view().shares.fresh() && now_ >= next_share_slice_) {
    core_->WorkOnShares();
    next_share_slice_ = now_ + absl::Milliseconds(10);
  }
  const size_t starts = ObeyOrders();
  records_.clear();
  recorder_.Record(core_->view(), records_);
  core_->ClearChanges();
  return starts;
}

size_t BenchCluster::BeatRecordAndReply() {
  replies_ = true;
  return BeatAndRecord();
}

}  // namespace fairshare
