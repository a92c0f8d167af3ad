#include "slurm/held_job.h"

#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "base/files.h"
#include "base/output_pattern.h"
#include "base/ranges.h"
#include "client/follow.h"
#include "client/lookup.h"
#include "fairshare/v1/tunnel_service.pb.h"
#include "re2/re2.h"
#include "slurm/job_environment.h"
#include "slurm/job_options.h"
#include "slurm/job_request.h"
#include "slurm/step_plan.h"

namespace fairshare::slurm {

namespace {

// An empty line is a sign of life, and any other the exit status.
constexpr const char* kHolder =
    R"sh(while line=$(timeout 300 sh -c 'read line && echo $line') || exit; [ -z "$line" ]; do :; done; exit $line)sh";
constexpr std::chrono::seconds kBetweenSigns{30};

absl::Status TellHolder(Client client, const v1::Allocation& holder, const std::string& line) {
  v1::Opening opening;
  opening.set_app_id(holder.app_id());
  opening.set_allocation_id(holder.id());
  opening.set_join(true);
  // A plain call finds a daemon that answers.
  RETURN_IF_ERROR(client.Kinds().status());
  const std::unique_ptr<FrameStream> tunnel = client.OpenTunnel(opening);
  v1::Frame answer;
  RETURN_IF_ERROR(tunnel->Read(answer));
  v1::Frame frame;
  frame.set_data(line + "\n");
  tunnel->Write(frame);
  for (const int64_t before = answer.taken();
       answer.taken() <= before && !answer.has_exit_status();) {
    if (!answer.refusal().empty()) return WrongState(answer.refusal());
    RETURN_IF_ERROR(tunnel->Read(answer));
  }
  return absl::OkStatus();
}

absl::Status AwaitStart(Client& client, const Arguments& options, v1::App& app) {
  const absl::Time deadline =
      options.has("immediate")
          ? absl::Now() + absl::Seconds(NumberOf(options, "immediate").value_or(1).value_or(1))
          : absl::InfiniteFuture();
  const bool tells = app.running() == 0 && !options.has("quiet");
  if (tells) Remark(absl::StrCat("job ", app.id(), " queued and waiting for resources"));
  for (absl::Duration pause = absl::Milliseconds(10); app.running() == 0;
       pause = std::min(2 * pause, absl::Milliseconds(500))) {
    if (app.has_ended() || IsInterrupted())
      return WrongState("Job allocation ", app.id(), " has been revoked",
                        app.has_ended() ? ": " + app.reason() : "");
    if (absl::Now() > deadline)
      return WrongState("Unable to allocate resources: Requested nodes are busy");
    absl::SleepFor(pause);
    const absl::StatusOr<v1::App> now = FindApp(client, absl::StrCat(app.id()));
    if (!absl::IsUnavailable(now.status())) RETURN_IF_ERROR(now.status());
    app = now.value_or(app);
  }
  if (tells) Remark(absl::StrCat("job ", app.id(), " has been allocated resources"));
  return absl::OkStatus();
}

// NOLINTBEGIN(concurrency-mt-unsafe): gRPC's threads have long since read what they need.
void ExportVariables(const v1::Command& command, const v1::App& app, const v1::Allocation& first) {
  PatternValues values = PatternValuesOf(first, app.name(), app.user());
  values['L'] = CompressNames({app.nodes().begin(), app.nodes().end()});
  for (const auto& [name, pattern] : command.environment_patterns()) {
    // These tell of a process on one of its nodes.
    if (!RE2::FullMatch(
            name, "SLURMD_NODENAME|SLURM_(PROCID|LOCALID|NODEID|GTIDS|JOB_GPUS|RESTART_COUNT)"))
      setenv(name.c_str(), ExpandPattern(pattern, values).c_str(), 1);
  }
}

absl::StatusOr<int> WithStepDirectory(absl::FunctionRef<absl::StatusOr<int>()> use) {
  std::string directory = "/tmp/fairshare-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) return FileError("make", directory);
  setenv(kStepDirectoryVariable, directory.c_str(), 1);
  const absl::StatusOr<int> status = use();
  std::error_code ignored;
  std::filesystem::remove_all(directory, ignored);
  return status;
}
// NOLINTEND(concurrency-mt-unsafe)

absl::StatusOr<int> UseAndEnd(Client& client, const v1::App& app, const v1::Allocation& holder,
                              absl::FunctionRef<absl::StatusOr<int>(const v1::App&)> use) {
  std::promise<void> done;
  std::thread signs([client, &holder, over = done.get_future()] {
    while (over.wait_for(kBetweenSigns) == std::future_status::timeout)
      TellHolder(client, holder, "").IgnoreError();
  });
  const absl::StatusOr<int> status = WithStepDirectory([&] { return use(app); });
  done.set_value();
  signs.join();
  if (TellHolder(client, holder, absl::StrCat(status.value_or(1))).ok())
    FollowApp(client, app.id(), 0, [](const v1::Allocation& /*any*/) {}).IgnoreError();
  return status;
}

}  // namespace

absl::StatusOr<int> WithHeldJob(Client& client, const Arguments& options, const std::string& name,
                                absl::FunctionRef<absl::StatusOr<int>(const v1::App&)> use) {
  ASSIGN_OR_RETURN(JobRequest job, RequestFor(client, options, name, {"/bin/sh", "-c", kHolder}));
  job.request().mutable_command()->set_input(v1::INPUT_PIPE);
  job.request().set_requeue(v1::REQUEUE_NEVER);
  if (options.has("test-only")) {
    SayItWouldRun(job);
    return 0;
  }
  ASSIGN_OR_RETURN(v1::App app, SubmitJob(client, job));
  const absl::Cleanup cancel = [&] {
    v1::CancelAppRequest request;
    request.set_app_id(app.id());
    client.Call<v1::CancelAppResponse>(request).IgnoreError();
  };
  RETURN_IF_ERROR(AwaitStart(client, options, app));
  ASSIGN_OR_RETURN(const std::vector<v1::Allocation> running, FindRunning(client, app));
  ExportVariables(job.request().command(), app, running[0]);
  return UseAndEnd(client, app, running[0], use);
}

}  // namespace fairshare::slurm
