// Plays against a daemon through the public API alone, as the scenario's nodes and apps.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/time/clock.h"
#include "api/client.h"
#include "sim/scenario.h"
#include "sim/stage.h"

namespace fairshare {

class LiveStage final : public Stage {
 public:
  // At a `speed` of 10, a minute of the scenario takes six seconds.
  LiveStage(Client& client, double speed) : client_(client), speed_(speed) {}

  absl::Status AdvanceTo(absl::Duration time) override;
  absl::Status Submit(const AppSpec& app, Submission& outcome) override;
  absl::Status Cancel(AppId app) override;
  absl::Status Move(AppId app, const std::string& queue, absl::Status& refusal) override;
  absl::Status Reload(const Config& config, absl::Status& refusal) override;
  absl::Status SetHeld(AppId app, bool held, absl::Status& refusal) override;
  absl::Status Book(const Booking& booking, absl::Status& refusal) override;
  absl::Duration TimeOf(double seconds) const override {
    return (absl::UnixEpoch() + absl::Seconds(seconds) - started_) * speed_;
  }
  absl::Status Join(const std::vector<NodeSpec>& nodes) override;
  absl::Status Lose(size_t node) override;
  absl::Status Finish(const std::vector<StagedGrant>& grants) override;
  absl::Status Settle(StagedNews& news) override;
  absl::Status Describe(v1::Report& report) override;

  // Apps come before nodes, and a request cannot add a kind. So a node that brings one registers
  // for a moment beforehand.
  absl::Status IntroduceKinds(const Scenario& scenario);
  // Cancels the apps and unregisters the nodes that the run made.
  absl::Status CleanUp();

 private:
  struct PlayedNode {
    NodeSpec spec;
    bool lost = false;
    uint64_t sequence = 0;
    uint64_t order_cursor = 0;
    absl::flat_hash_map<uint64_t, NamedAmounts> running;
    std::vector<Exit> exits;  // Not yet reported.
  };

  absl::Status Register(const std::vector<size_t>& nodes);
  absl::Status Beat(std::vector<size_t> nodes);
  absl::Status BeatAll();
  absl::Status Exchange(const v1::StreamHeartbeatsRequest& request);
  absl::Status Obey(const v1::HeartbeatResponse& orders);
  absl::Status AwaitDaemon(bool also_shares);

  Client& client_;
  double speed_;
  KindTable kinds_;  // The scenario's.
  absl::Time started_ = absl::Now();
  std::string run_key_ = UniqueKey();
  size_t submitted_ = 0;
  // The ordinals of each app's requests, by name.
  absl::flat_hash_map<AppId, absl::flat_hash_map<std::string, uint32_t>> apps_;

  std::vector<PlayedNode> nodes_;
  absl::flat_hash_map<std::string, size_t> nodes_by_name_;
  std::unique_ptr<HeartbeatStream> stream_;
  uint64_t sent_ = 0;
  absl::Duration interval_ = absl::Seconds(1);
  absl::Time next_beat_ = absl::InfinitePast();
  std::vector<size_t> to_resync_;
  StagedNews news_;
};

}  // namespace fairshare
