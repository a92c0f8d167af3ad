#include "agent/gpu_watch.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "agent/process.h"

namespace fairshare {

namespace {

GpuSamples SampleGpus() {
  GpuSamples samples;
  const std::string list =
      OutputOf({"nvidia-smi", "--query-gpu=index,uuid,utilization.gpu,memory.used",
                "--format=csv,noheader,nounits"},
               absl::Seconds(30))
          .value_or("");
  for (const absl::string_view line : absl::StrSplit(list, '\n')) {
    const std::vector<std::string> fields = absl::StrSplit(line, ", ");
    double percent = 0;
    double mebibytes = 0;
    if (fields.size() == 4 && absl::SimpleAtod(fields[2], &percent) &&
        absl::SimpleAtod(fields[3], &mebibytes))
      samples[fields[0]] = samples[fields[1]] = {percent / 100, mebibytes * 0x1p20};
  }
  return samples;
}

}  // namespace

GpuWatch::GpuWatch(bool has_gpus) {
  if (!has_gpus) return;
  thread_ = std::jthread([this] {
    while (!stopping_.WaitForNotificationWithTimeout(absl::Seconds(2))) {
      std::unique_lock lock(mutex_);
      if (!latest_.empty()) continue;
      lock.unlock();
      GpuSamples samples = SampleGpus();
      lock.lock();
      latest_ = std::move(samples);
    }
  });
}

GpuSamples GpuWatch::Take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(latest_, {});
}

}  // namespace fairshare
