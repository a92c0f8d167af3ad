// A full cluster for the benchmarks to turn over.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "scheduler/scheduler.h"
#include "store/recorder.h"

namespace fairshare {

struct TreeSize {
  int parents = 1;
  int leaves_each = 1;
};

// Weights go 1, 2, 3, 1... Appends the leaves' paths.
Config TwoLevels(TreeSize size, std::vector<std::string>& leaves);

// `count` allocations of so many CPUs, each with 4 GiB.
AppSpec BenchApp(const std::string& queue, double cpus, int64_t count);

// What an agent finds on a machine with eight GPUs.
NodeSpec GpuNode();
// What `fairshare submit` sends from a login shell, for one of a hundred users.
AppSpec TrainingApp(const std::string& queue, int number);

// For each of so many apps: more than it is granted in a run, and within the limit on total demand.
inline int64_t EndlessCount(int apps) {
  return std::min<int64_t>(limits::kAllocationsPerRequest, 400'000'000 / apps);
}

class BenchCluster {
 public:
  // `adjust` may change the settings of any queue.
  BenchCluster(TreeSize size, int nodes, const std::function<void(QueueSettings&)>& adjust = {});

  Scheduler& core() { return *core_; }
  const std::vector<std::string>& leaves() const { return leaves_; }
  void Submit(const AppSpec& app);
  // Joins the nodes, with 4 GiB for each CPU, and fills them.
  void Fill(int cpus = 16);
  // The same with nodes that are like these, in turn, but for their names.
  void Fill(const std::vector<NodeSpec>& kinds);

  // Before Fill: joins and fills nodes that will not beat. Heavy ones have GPUs, ports, a volume
  // and a reservation.
  void AddOtherNodes(int count, bool heavy);

  // All that the daemon's loop asks of the core for the next node's heartbeat, in a batch of its
  // own. Returns how many allocations the node is told to start.
  size_t Beat(bool release);
  // The same with a release, and also the loop's work on fair shares and the batch's records.
  size_t BeatAndRecord();
  // The same, and the node's orders are encoded.
  size_t BeatRecordAndReply();

 private:
  void BeatAndSchedule(bool release);
  size_t ObeyOrders();

  std::vector<std::string> leaves_;
  std::unique_ptr<Scheduler> core_;
  std::vector<std::string> node_names_;
  std::vector<std::vector<uint32_t>> running_;  // What each node has been told to start.
  size_t beats_ = 0;
  uint64_t first_node_ = 1;
  absl::Time now_ = absl::UnixEpoch();
  absl::Time next_share_slice_ = now_;
  Orders orders_;
  Recorder recorder_;
  std::string records_;
  bool replies_ = false;
  std::string reply_;
};

}  // namespace fairshare
