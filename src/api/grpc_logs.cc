// gRPC logs through Abseil from its version 1.65 on, and through a function of its own before.
#include <grpc/support/log.h>
#include <grpcpp/version_info.h>

#include <atomic>

#include "api/client.h"

#if GRPC_CPP_VERSION_MINOR >= 65
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#endif

namespace fairshare {

namespace {

std::atomic<void (*)(absl::string_view)>& GrpcLog() {
  static std::atomic<void (*)(absl::string_view)> log;
  return log;
}

}  // namespace

#if GRPC_CPP_VERSION_MINOR >= 65

void SendGrpcLogsTo(void (*log)(absl::string_view line)) {
  struct Sink final : absl::LogSink {
    void Send(const absl::LogEntry& entry) override { GrpcLog().load()(entry.text_message()); }
  };
  if (GrpcLog().exchange(log) != nullptr) return;
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kFatal);
  // gRPC's threads outlive main.
  absl::AddLogSink(new Sink);
}

#else

void SendGrpcLogsTo(void (*log)(absl::string_view line)) {
  GrpcLog() = log;
  gpr_set_log_function([](gpr_log_func_args* entry) { GrpcLog().load()(entry->message); });
}

#endif

}  // namespace fairshare
