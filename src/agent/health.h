// Runs the operator's health script again and again, on a thread of its own.
#pragma once

#include <string>
#include <thread>

#include "absl/synchronization/notification.h"
#include "agent/options.h"
#include "agent/process.h"
#include "base/mailbox.h"
#include "base/text.h"

namespace fairshare {

class HealthWatch {
 public:
  // The first run is over when it returns.
  HealthWatch(const AgentOptions& options, const Doorbell& bell) : faults_(bell) {
    if (options.health_script.empty()) return;
    fault_ = Check(options.health_script);
    thread_ = std::jthread([this, &options] {
      while (!stopping_.WaitForNotificationWithTimeout(options.health_interval))
        faults_.Post(Check(options.health_script));
    });
  }
  HealthWatch(const HealthWatch&) = delete;
  HealthWatch& operator=(const HealthWatch&) = delete;
  ~HealthWatch() { stopping_.Notify(); }

  // What the last run found, or "".
  const std::string& Fault() {
    for (std::string& fault : faults_.TakeAll()) fault_ = std::move(fault);
    return fault_;
  }

 private:
  static std::string Check(const std::string& script) {
    const absl::Status status = OutputOf({script}, absl::Minutes(1)).status();
    if (status.ok()) return "";
    const std::string fault = "the health script failed: " + Quoted(status.message());
    return CheckName("", fault).ok() ? fault : "the health script failed";
  }

  Mailbox<std::string> faults_;
  std::string fault_;
  absl::Notification stopping_;
  std::jthread thread_;
};

}  // namespace fairshare
