#include "agent/agent.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "absl/strings/str_join.h"
#include "agent/connection.h"
#include "agent/machine.h"
#include "agent/process.h"
#include "api/specs.h"
#include "api/standby.h"
#include "base/address.h"
#include "scheduler/placement/selectors.h"

namespace fairshare {

namespace {

constexpr size_t kDigitsOfName = 12;
constexpr absl::Duration kFirstPause = absl::Milliseconds(50);
constexpr absl::Duration kLongestPause = absl::Seconds(3);
// While a standby answers, a leader is only moments away.
constexpr absl::Duration kLongestPauseForALeader = absl::Milliseconds(300);

absl::StatusOr<Variables> WayToDaemon(const ClientOptions& daemon, const std::string& directory) {
  Variables variables = {{"FAIRSHARE_SERVER", absl::StrJoin(daemon.addresses, ",")}};
  if (!daemon.channel.tls) variables["FAIRSHARE_INSECURE_NO_TLS"] = "1";
  if (daemon.channel.tls && !daemon.channel.server_name.empty())
    variables["FAIRSHARE_SERVER_NAME"] = daemon.channel.server_name;
  if (daemon.channel.authority.empty()) return variables;
  const std::string& file = variables["FAIRSHARE_CA_FILE"] = directory + "/ca.crt";
  RETURN_IF_ERROR(WritePrivateFile(file, daemon.channel.authority));
  chmod(file.c_str(), S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
  return variables;
}

// Trying again would not help.
bool IsFinal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsUnauthenticated(status) ||
         absl::IsPermissionDenied(status);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Agent>> Agent::Make(AgentOptions options, ClientOptions daemon) {
  RETURN_IF_ERROR(CheckRunAs(options));
  if (access(SupervisorPath().c_str(), X_OK) != 0) return FileError("run", SupervisorPath());
  if (!options.health_script.empty()) {
    options.health_script = std::filesystem::absolute(options.health_script);
    if (access(options.health_script.c_str(), X_OK) != 0)
      return FileError("run", options.health_script);
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Workplace> workplace,
                   Workplace::Open(options.data_directory, options.kept_log_bytes));
  ASSIGN_OR_RETURN(Variables way, WayToDaemon(daemon, workplace->path()));
  // A machine's own name need not resolve on it.
  if (options.node.address.empty() && ParseAddress(daemon.addresses.front()).value().loopback)
    options.node.address = "127.0.0.1";
  if (!options.apptainer.empty() && access(options.apptainer.c_str(), X_OK) != 0)
    return FileError("run", options.apptainer);
  if (options.apptainer.empty()) options.apptainer = FindProgram("apptainer");
  if (!options.apptainer.empty()) options.node.labels.emplace(kContainersLabel, kApptainer);
  options.node.boot_id = workplace->boot_id();
  options.node.machine_id = workplace->machine_id();
  options.node.keeps_time = true;
  daemon.timeout = absl::Seconds(10);
  daemon.patience = absl::ZeroDuration();
  // A supervisor may end just as it is told something.
  std::signal(SIGPIPE, SIG_IGN);
  return std::make_unique<Agent>(std::move(options), std::move(daemon), std::move(workplace),
                                 std::move(way));
}

Agent::Agent(AgentOptions options, ClientOptions daemon, std::unique_ptr<Workplace> workplace,
             Variables way_to_daemon)
    : options_(std::move(options)),
      client_(std::move(daemon)),
      workplace_(std::move(workplace)),
      cgroups_("fairshare-commands-" + workplace_->machine_id().substr(0, kDigitsOfName)),
      runner_(options_, *workplace_, cgroups_, gpus_, std::move(way_to_daemon)) {
  options_.node = DescribeMachine(std::move(options_.node), gpus_, workplace_->path());
  std::vector<std::string> remarks = {cgroups_.remark(), gpus_.remark()};
  std::erase(remarks, "");
  options_.node.remark = absl::StrJoin(remarks, "; ");
  if (!remarks.empty()) spdlog::warn("{}", options_.node.remark);
}

void Agent::Stop(bool and_commands) {
  leaving_ = and_commands;
  stopping_ = true;
  bell_.Ring();
}

void Agent::Wait(absl::Duration timeout) {
  runner_.Wait(bell_.descriptor(), timeout);
  bell_.Clear();
}

absl::StatusOr<absl::Duration> Agent::Register() {
  if (const std::string& fault = health_.Fault();
      std::exchange(options_.node.fault, fault) != fault)
    spdlog::warn("{}", fault.empty() ? "the health script passes again" : fault);
  v1::RegisterNodesRequest request;
  v1::NodeRegistration& node = *request.add_nodes();
  ToProto(options_.node, node);
  node.set_exclusive(true);
  runner_.Report(node);
  ASSIGN_OR_RETURN(const auto response, client_.Call<v1::RegisterNodesResponse>(request));
  RETURN_IF_ERROR(terms_.Admit(response.term()));
  runner_.Acknowledge(node.exits());
  return absl::Seconds(response.heartbeat_interval_seconds());
}

absl::Status Agent::Serve(absl::Duration interval, bool& was_answered) {
  Connection connection(client_, options_.node.name, interval, runner_, terms_, *workplace_,
                        tunnels_, bell_);
  while (!stopping_ && health_.Fault() == options_.node.fault) {
    RETURN_IF_ERROR(connection.Step());
    was_answered = connection.was_answered();
    Wait(connection.Patience());
  }
  return absl::OkStatus();
}

// Their exits are not reported, so that they run again instead of counting as failed.
void Agent::Leave() {
  v1::UnregisterNodeRequest request;
  request.set_node(options_.node.name);
  client_.Call<v1::UnregisterNodeResponse>(request).IgnoreError();
  if (runner_.running() > 0)
    spdlog::info("stopping {}", Counted(static_cast<int64_t>(runner_.running()), "allocation"));
  runner_.StopAll();
  while (runner_.running() > 0) Wait(absl::InfiniteDuration());
}

absl::Status Agent::Run(const std::function<void()>& on_joined) {
  std::mt19937 random(std::random_device{}());
  absl::Duration pause = kFirstPause;
  std::string complaint;
  while (!stopping_) {
    const absl::StatusOr<absl::Duration> interval = Register();
    if (IsFinal(interval.status())) return Within("the daemon refused the node", interval.status());
    absl::Status status = interval.status();
    bool was_answered = false;
    if (status.ok()) {
      spdlog::info("node {} has joined, with {} running", options_.node.name, runner_.running());
      complaint.clear();
      if (on_joined) on_joined();
      status = Serve(*interval, was_answered);
    }
    if (status.ok()) continue;
    if (std::exchange(complaint, std::string(status.message())) != status.message())
      spdlog::warn("{}; running work goes on", Printable(complaint));
    if (absl::IsAborted(status) || absl::IsDeadlineExceeded(status)) client_.MoveOn();
    const absl::Duration longest = IsStandby(status) ? kLongestPauseForALeader : kLongestPause;
    pause = was_answered ? kFirstPause : std::min(2 * pause, longest);
    // At random, so that a whole cluster does not come back in one instant.
    Wait(pause * std::uniform_real_distribution(0.5, 1.5)(random));
  }
  if (leaving_) Leave();
  if (runner_.running() == 0) cgroups_.Release();
  return absl::OkStatus();
}

}  // namespace fairshare
