// A node that follows docs/api.md, for the fault tests. It notices being told to do what is wrong.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "api/specs.h"
#include "support/matchers.h"

namespace fairshare {

// What really became of a command.
struct Truth {
  enum class End : uint8_t { kNotYet, kByItself, kStopped, kTimedOut, kRebooted };

  std::tuple<uint64_t, int64_t, uint32_t> attempt;  // Its app, index and number.
  absl::Time started;
  absl::Duration limit;
  End end = End::kNotYet;
  absl::Duration ran;
};

class ModelNode {
 public:
  // `ever_started` is shared by all nodes, by allocation id.
  using Starts = std::map<uint64_t, Truth>;
  ModelNode(std::string name, double cpus, Starts& ever_started)
      : name_(std::move(name)), cpus_(cpus), ever_started_(&ever_started) {}

  void AdvanceTo(absl::Time now) {
    now_ = now;
    for (auto at = running_.begin(); at != running_.end();) {
      const uint64_t id = (at++)->first;
      if (ever_started_->at(id).started + ever_started_->at(id).limit <= now)
        Finish(id, Truth::End::kTimedOut);
    }
  }

  bool must_register() const { return must_register_; }
  const std::map<uint64_t, double>& running() const { return running_; }

  v1::NodeRegistration NextRegistration() {
    v1::NodeRegistration registration;
    ToProto({.name = name_,
             .boot_id = std::to_string(boots_),
             .capacity = {{"cpu", cpus_}, {"memory", 0x1p40}},
             .ports = {{1, 3}},
             .keeps_time = true},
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
      if (order.allocation().id() > cursor_) Start(order);
    }
    for (const uint64_t id : reply.stop()) {
      if (!exits_.contains(id)) Finish(id, Truth::End::kStopped);
    }
    cursor_ = std::max(cursor_, reply.order_cursor());
  }

  void Finish(uint64_t id, Truth::End end = Truth::End::kByItself) {
    exits_.insert(id);
    if (running_.erase(id) == 0) return;
    std::erase_if(ports_, [&](const auto& port) { return port.second == id; });
    Truth& truth = ever_started_->at(id);
    truth.end = end;
    truth.ran = std::min(now_ - truth.started, truth.limit);
  }

  void Reboot(double cpus) {
    while (!running_.empty()) Finish(running_.begin()->first, Truth::End::kRebooted);
    ModelNode rebooted(name_, cpus, *ever_started_);
    rebooted.boots_ = boots_ + 1;
    rebooted.now_ = now_;
    *this = rebooted;
  }

 private:
  template <typename Message>
  void AddExits(Message& message) const {
    for (const uint64_t id : exits_) {
      v1::Exit& exit = *message.add_exits();
      exit.set_allocation_id(id);
      exit.set_never_started(!ever_started_->contains(id));
      if (exit.never_started()) continue;
      const Truth& truth = ever_started_->at(id);
      exit.set_exit_code(truth.end == Truth::End::kByItself ? 0 : 143);
      exit.set_stopped(truth.end == Truth::End::kStopped);
      exit.set_timed_out(truth.end == Truth::End::kTimedOut);
      exit.set_ran_seconds(absl::ToDoubleSeconds(truth.ran));
      exit.set_ended_seconds_ago(absl::ToDoubleSeconds(now_ - truth.started - truth.ran));
    }
  }

  void Start(const v1::StartOrder& order) {
    const v1::Allocation& allocation = order.allocation();
    const Truth truth{.attempt = {allocation.app_id(), allocation.index(), allocation.attempt()},
                      .started = now_,
                      .limit = order.has_time_limit_seconds()
                                   ? absl::Seconds(order.time_limit_seconds())
                                   : absl::InfiniteDuration()};
    EXPECT_TRUE(ever_started_->emplace(allocation.id(), truth).second)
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
  std::set<uint64_t> exits_;
  absl::Time now_;
};

inline void ExpectNoAttemptRanTwice(const ModelNode::Starts& starts) {
  std::set<decltype(Truth::attempt)> attempts;
  for (const auto& [id, truth] : starts)
    EXPECT_TRUE(attempts.insert(truth.attempt).second)
        << "allocation " << id << " repeats an attempt";
}

}  // namespace fairshare
