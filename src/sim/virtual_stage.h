// Plays on a core of its own, as fast as it can.
#pragma once

#include <vector>

#include "scheduler/scheduler.h"
#include "sim/stage.h"

namespace fairshare {

class VirtualStage final : public Stage {
 public:
  explicit VirtualStage(const Config& config);

  absl::Status AdvanceTo(absl::Duration time) override;
  bool skips_time() const override { return true; }
  absl::Status Submit(const AppSpec& app, Submission& outcome) override;
  absl::Status Cancel(AppId app) override;
  absl::Status Move(AppId app, const std::string& queue, absl::Status& refusal) override;
  absl::Status Reload(const Config& config, absl::Status& refusal) override;
  absl::Status SetHeld(AppId app, bool held, absl::Status& refusal) override;
  absl::Status Book(const Booking& booking, absl::Status& refusal) override;
  absl::Status Join(const std::vector<NodeSpec>& nodes) override;
  absl::Status Lose(size_t node) override;
  absl::Status Finish(const std::vector<StagedGrant>& grants) override;
  absl::Status Settle(StagedNews& news) override;
  absl::Status Describe(v1::Report& report) override;

  const CoreView& view() const { return scheduler_.view(); }

  // Makes Describe say why the app of this name waits.
  void Explain(std::string app) { to_explain_ = std::move(app); }
  // Makes Settle audit the core each time, and fail if anything is wrong.
  void AuditEveryStep() { audits_ = true; }

 private:
  Scheduler scheduler_;
  std::vector<Node*> nodes_;
  Orders orders_;
  bool audits_ = false;
  std::string to_explain_;
};

}  // namespace fairshare
