// A node that follows docs/api.md, for the fault tests. It notices being told to do what is wrong.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "api/specs.h"
#include "support/matchers.h"

namespace fairshare {

class ModelNode {
 public:
  // `ever_started` is shared by all nodes: the app, index and attempt of each allocation id.
  using Starts = std::map<uint64_t, std::tuple<uint64_t, int64_t, uint32_t>>;
  ModelNode(std::string name, double cpus, Starts& ever_started)
      : name_(std::move(name)), cpus_(cpus), ever_started_(&ever_started) {}

  bool must_register() const { return must_register_; }
  const std::map<uint64_t, double>& running() const { return running_; }

  v1::NodeRegistration NextRegistration() {
    v1::NodeRegistration registration;
    ToProto({.name = name_,
             .boot_id = std::to_string(boots_),
             .capacity = {{"cpu", cpus_}},
             .ports = {{1, 3}}},
            registration);
    registration.set_sequence(++sequence_);
    registration.set_order_cursor(cursor_);
    for (const auto& [id, cpus] : running_) {
      v1::RunningAllocation& running = *registration.add_running();
      running.set_allocation_id(id);
      (*running.mutable_resources())["cpu"] = cpus;
      for (const auto& [port, holder] : ports_) {
        if (holder == id) running.add_ports(port);
      }
    }
    AddExits(registration);
    return registration;
  }

  v1::HeartbeatRequest NextHeartbeat() {
    v1::HeartbeatRequest heartbeat;
    heartbeat.set_node(name_);
    heartbeat.set_sequence(++sequence_);
    heartbeat.set_order_cursor(cursor_);
    AddExits(heartbeat);
    return heartbeat;
  }

  void OnRegistered(const v1::NodeRegistration& sent) {
    must_register_ = false;
    for (const v1::Exit& exit : sent.exits()) exits_.erase(exit.allocation_id());
  }

  void OnReply(const v1::HeartbeatRequest& sent, const v1::HeartbeatResponse& reply) {
    must_register_ = reply.resync();
    if (must_register_) return;
    for (const v1::Exit& exit : sent.exits()) exits_.erase(exit.allocation_id());
    for (const v1::StartOrder& order : reply.start()) {
      if (order.allocation().id() > cursor_) Start(order.allocation());
    }
    for (const uint64_t id : reply.stop()) {
      if (!exits_.contains(id)) Finish(id, 143);
    }
    cursor_ = std::max(cursor_, reply.order_cursor());
  }

  void Finish(uint64_t id, int32_t code = 0) {
    running_.erase(id);
    std::erase_if(ports_, [&](const auto& port) { return port.second == id; });
    exits_[id] = code;
  }

  void Reboot(double cpus) {
    const int boots = boots_ + 1;
    *this = ModelNode(name_, cpus, *ever_started_);
    boots_ = boots;
  }

 private:
  template <typename Message>
  void AddExits(Message& message) const {
    for (const auto& [id, code] : exits_) {
      v1::Exit& exit = *message.add_exits();
      exit.set_allocation_id(id);
      exit.set_exit_code(code);
    }
  }

  void Start(const v1::Allocation& allocation) {
    EXPECT_TRUE(ever_started_
                    ->emplace(allocation.id(), std::tuple(allocation.app_id(), allocation.index(),
                                                          allocation.attempt()))
                    .second)
        << "allocation " << allocation.id() << " was started twice";
    running_[allocation.id()] = allocation.resources().at("cpu");
    for (const int port : allocation.ports())
      EXPECT_TRUE(ports_.emplace(port, allocation.id()).second) << "port " << port << " is in use";
    double used = 0;
    for (const auto& [id, cpus] : running_) used += cpus;
    EXPECT_LE(used, cpus_) << name_ << " is over its capacity";
  }

  std::string name_;
  double cpus_;
  Starts* ever_started_;
  int boots_ = 0;
  bool must_register_ = true;
  uint64_t sequence_ = 0;
  uint64_t cursor_ = 0;
  std::map<uint64_t, double> running_;
  std::map<int, uint64_t> ports_;
  std::map<uint64_t, int32_t> exits_;
};

inline void ExpectNoAttemptRanTwice(const ModelNode::Starts& starts) {
  std::set<ModelNode::Starts::mapped_type> attempts;
  for (const auto& [id, attempt] : starts)
    EXPECT_TRUE(attempts.insert(attempt).second) << "allocation " << id << " repeats an attempt";
}

}  // namespace fairshare
