// Asks the driver how busy each GPU is, on a thread of its own.
#pragma once

#include <map>
#include <mutex>
#include <string>
#include <thread>

#include "absl/synchronization/notification.h"

namespace fairshare {

struct GpuSample {
  double utilization = 0;  // From 0 to 1.
  double memory = 0;       // In bytes.
};
using GpuSamples = std::map<std::string, GpuSample>;  // By index, and by UUID too.

class GpuWatch {
 public:
  explicit GpuWatch(bool has_gpus);
  GpuWatch(const GpuWatch&) = delete;
  GpuWatch& operator=(const GpuWatch&) = delete;
  ~GpuWatch() { stopping_.Notify(); }

  // The latest, once. A GPU of which the driver says nothing is left out.
  GpuSamples Take();

 private:
  std::mutex mutex_;
  GpuSamples latest_;
  absl::Notification stopping_;
  std::jthread thread_;
};

}  // namespace fairshare
