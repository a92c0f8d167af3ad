// Starts, stops and watches the allocations of one node, and knows what the daemon has yet to hear
// of them.
#pragma once

#include <poll.h>

#include <map>
#include <memory>
#include <vector>

#include "agent/cgroups.h"
#include "agent/gpu_watch.h"
#include "agent/launch.h"
#include "agent/workplace.h"

namespace fairshare {

class Runner {
 public:
  // It takes over what an earlier agent left running.
  Runner(const AgentOptions& options, Workplace& workplace, const Cgroups& cgroups,
         const Gpus& gpus, Variables way_to_daemon);

  void Obey(const v1::HeartbeatResponse& orders);
  void StopAll();

  // Adds the cursor and the exits, and to a registration what runs.
  void Report(v1::HeartbeatRequest& heartbeat) const;
  void Report(v1::NodeRegistration& registration) const;
  // Adds what the commands have used so far.
  void ReportUse(v1::HeartbeatRequest& heartbeat);
  void Acknowledge(const google::protobuf::RepeatedPtrField<v1::Exit>& exits);
  bool has_exits() const { return !exits_.empty(); }
  bool IsRunning(uint64_t id) const { return running_.contains(id); }
  size_t running() const { return running_.size(); }

  // Waits until a command ends, `other` is readable or the time is up.
  void Wait(int other, absl::Duration timeout);

 private:
  struct Running {
    v1::RunningAllocation holds;
    std::unique_ptr<FileHandle> control;  // Null if it has no command.
    pid_t child = 0;                      // 0 if an earlier agent started it.
    v1::Use use;
    int gpu_samples = 0;
  };

  struct Ended {
    v1::Exit exit;
    int64_t at_ms = -1;  // Since the machine booted, if that is known.
  };

  void Note(uint64_t id, const supervisor::Result& result, const std::string& refusal);
  void Adopt(uint64_t id);
  void Start(const v1::StartOrder& order);
  absl::Status Launch(const v1::StartOrder& order, Running& running);
  void Stop(uint64_t id);
  void Tell(uint64_t id, absl::string_view order);
  void Collect(uint64_t id);
  void EndWith(uint64_t id, const supervisor::Result& result, const std::string& complaint);
  template <typename Message>
  void AddExits(Message& message) const;

  const AgentOptions& options_;
  Workplace& workplace_;
  const Cgroups& cgroups_;
  const Gpus& gpus_;
  Variables way_to_daemon_;
  uint64_t cursor_;
  GpuWatch gpu_watch_{!gpus_.listed().empty()};
  std::map<uint64_t, Running> running_;
  std::map<uint64_t, Ended> exits_;
};

}  // namespace fairshare
