#include "agent/launch.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <iterator>
#include <optional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "agent/process.h"
#include "api/specs.h"
#include "base/accounts.h"
#include "base/limits.h"
#include "base/output_pattern.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

// The submitter's way to the daemon, and what another command was told.
constexpr std::array kSubmittersOwn = {"FAIRSHARE_TOKEN_FILE",  "FAIRSHARE_CA_FILE",
                                       "FAIRSHARE_SERVER_NAME", "FAIRSHARE_INSECURE_NO_TLS",
                                       "FAIRSHARE_RANK",        "FAIRSHARE_GANG_SIZE"};

absl::StatusOr<UnixAccount> Named(const std::string& name) {
  std::optional<UnixAccount> account = FindAccount(name);
  if (!account) return NotFound("there is no account named ", Quoted(name), " on this node");
  return *std::move(account);
}

UnixAccount OwnAccount() {
  return FindAccount(geteuid()).value_or(UnixAccount{.user = geteuid(), .home = "/"});
}

absl::StatusOr<UnixAccount> AccountFor(const v1::StartOrder& order, const AgentOptions& options) {
  const std::string& user = order.user();
  if (geteuid() != 0) {
    UnixAccount own = OwnAccount();
    if (order.from_admin() || user == own.name || options.allowed_users.contains(user) ||
        options.allowed_users.contains("*"))
      return own;
    return WrongState("its agent is not root, and runs no commands for ", Quoted(user),
                      " without --allow-users");
  }
  if (order.from_admin() || user == "root") return Named(options.run_as);
  ASSIGN_OR_RETURN(UnixAccount account, Named(user));
  if (account.user == 0) return Named(options.run_as);
  if (!account.is_ordinary() && !options.allowed_users.contains(user))
    return WrongState(Quoted(user),
                      " is a system account here, and not in the agent's --allow-users");
  return account;
}

Variables OwnVariables(const v1::StartOrder& order, const GpuView& gpus) {
  const v1::Allocation& allocation = order.allocation();
  Variables variables = {{"FAIRSHARE_APP", order.app()},
                         {"FAIRSHARE_APP_ID", absl::StrCat(allocation.app_id())},
                         {"FAIRSHARE_ALLOCATION_ID", absl::StrCat(allocation.id())},
                         {"FAIRSHARE_REQUEST", allocation.request()},
                         {"FAIRSHARE_INDEX", absl::StrCat(allocation.index())},
                         {"FAIRSHARE_ATTEMPT", absl::StrCat(allocation.attempt())},
                         {"FAIRSHARE_NODE", allocation.node()},
                         {"FAIRSHARE_PORTS", absl::StrJoin(allocation.ports(), ",")},
                         {"FAIRSHARE_TOKEN", order.app_token()},
                         {"CUDA_VISIBLE_DEVICES", absl::StrJoin(gpus.names, ",")},
                         // As nvidia-smi numbers them.
                         {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}};
  if (!order.has_gang() || order.command().first_only()) return variables;
  variables["RANK"] = variables["FAIRSHARE_RANK"] = absl::StrCat(order.gang().rank());
  variables["WORLD_SIZE"] = variables["FAIRSHARE_GANG_SIZE"] = absl::StrCat(order.gang().size());
  variables["MASTER_ADDR"] = order.gang().leader_address();
  variables["MASTER_PORT"] = absl::StrCat(order.gang().leader_port());
  // Each member sees only its own GPUs, so to a framework it is alone on a machine.
  variables["LOCAL_RANK"] = "0";
  variables["LOCAL_WORLD_SIZE"] = "1";
  return variables;
}

bool OffersMpi(const v1::StartOrder& order) {
  const v1::Command& command = order.command();
  return order.has_gang() && order.gang().size() <= limits::kGatheredMembers && !command.no_mpi() &&
         !command.first_only() && command.input() != v1::INPUT_TERMINAL;
}

v1::Step StepOfGang(const v1::GangPlace& gang) {
  v1::Step step;
  step.set_key(absl::StrCat("gang-", gang.leader_id()));
  for (int64_t member = 0; member < gang.size(); ++member) step.add_tasks_by_member(1);
  step.set_member(static_cast<int>(gang.rank()));
  step.add_tasks();
  return step;
}

void AddEnvironment(const v1::StartOrder& order, const UnixAccount& account, const GpuView& gpus,
                    const Variables& way_to_daemon, supervisor::Launch& launch) {
  const v1::Command& command = order.command();
  PatternValues values = PatternValuesOf(order.allocation(), order.app(), order.user());
  values['r'] =
      order.allocation().attempt() > 1 ? absl::StrCat(order.allocation().attempt() - 1) : "";
  values['g'] = absl::StrJoin(gpus.names, ",");
  values['L'] = order.has_gang() ? order.gang().nodes() : order.allocation().node();
  // The first to name a variable wins.
  Variables variables = OwnVariables(order, gpus);
  variables.insert(way_to_daemon.begin(), way_to_daemon.end());
  for (const auto& [name, value] : variables) launch.own_variables.push_back(name);
  for (const auto& [name, pattern] : command.environment_patterns()) {
    if (const std::string value = ExpandPattern(pattern, values); !value.empty())
      variables.emplace(name, value);
    // It tells the allocations of one app apart, so a step must not bring its own.
    if (HasPlaceholder(pattern, 'N') || HasPlaceholder(pattern, 'g'))
      launch.own_variables.push_back(name);
  }
  for (const auto& [name, value] : command.environment()) {
    if (std::ranges::count(kSubmittersOwn, name) == 0 &&
        !command.environment_patterns().contains(name))
      variables.emplace(name, value);
  }
  variables.insert({{"PATH", kUsualPath}, {"HOME", account.home}, {"USER", account.name}});
  for (const auto& [name, value] : variables)
    launch.environment.push_back(absl::StrCat(name, "=", value));
}

void AddOutputs(const v1::StartOrder& order, const UnixAccount& account,
                supervisor::Launch& launch) {
  const v1::Command& command = order.command();
  if (command.output().empty()) return;
  const PatternValues values = PatternValuesOf(order.allocation(), order.app(), order.user());
  launch.outputs = {ExpandPattern(command.output(), values)};
  launch.error = ExpandPattern(command.error(), values);
  launch.truncates_output = command.truncates_output() ? 1 : 0;
  launch.stop_note = ExpandPattern(command.stop_note(), values);
  if (!command.output_is_default()) return;
  const auto home = command.environment().find("HOME");
  launch.outputs.push_back(
      std::filesystem::path(home == command.environment().end() ? account.home : home->second) /
      launch.outputs[0]);
}

// As Linux reads "#!", so that /tmp need not allow programs to run.
void AddScript(const std::string& script, supervisor::Launch& launch) {
  std::vector<std::string> interpreter = {"/bin/sh"};
  if (script.starts_with("#!")) {
    const absl::string_view line =
        absl::StripAsciiWhitespace(absl::string_view(script).substr(2, script.find('\n') - 2));
    if (!line.empty())
      interpreter = absl::StrSplit(line, absl::MaxSplits(absl::ByAnyChar(" \t"), 1));
    absl::StripAsciiWhitespace(&interpreter.back());
  }
  launch.script = script;
  launch.script_place = std::ssize(interpreter);
  launch.arguments.insert(launch.arguments.begin(), interpreter.begin(), interpreter.end());
}

absl::StatusOr<std::vector<std::string>> WrapperFor(const v1::StartOrder& order,
                                                    const AgentOptions& options,
                                                    const UnixAccount& account) {
  const v1::Command& command = order.command();
  if (options.apptainer.empty()) return WrongState("the node has no apptainer");
  std::vector<std::string> wrapper = {options.apptainer, "--quiet", "exec"};
  if (account.user == 0) wrapper.emplace_back("--no-privs");
  // Without FUSE an image must be unpacked.
  if (struct stat fuse{}; stat("/dev/fuse", &fuse) != 0 || (fuse.st_mode & S_IWOTH) == 0)
    wrapper.emplace_back("--unsquash");
  if (!order.allocation().devices().empty()) wrapper.emplace_back("--nv");
  if (const std::string& directory = command.directory();
      directory.size() > 1 && directory.find_first_of(",:\"") == std::string::npos)
    wrapper.insert(wrapper.end(), {"--bind", directory});
  wrapper.push_back((command.image().starts_with('-') ? "./" : "") + command.image());
  return wrapper;
}

}  // namespace

int64_t LimitInMilliseconds(double seconds) { return std::llround(std::ceil(seconds * 1000)); }

void AddStep(const v1::Step& step, supervisor::Launch& launch) {
  launch.starter = std::filesystem::path(SupervisorPath()).replace_filename("fairshare-tasks");
  launch.environment.push_back("FAIRSHARE_STEP=" + absl::Base64Escape(step.SerializeAsString()));
}

absl::Status CheckRunAs(const AgentOptions& options) {
  return geteuid() == 0 ? Within("--run-as", Named(options.run_as).status()) : absl::OkStatus();
}

absl::StatusOr<supervisor::Launch> LaunchFor(const v1::StartOrder& order,
                                             const AgentOptions& options, const Gpus& gpus,
                                             const Variables& way_to_daemon) {
  ASSIGN_OR_RETURN(const UnixAccount account, AccountFor(order, options));
  const v1::Command& command = order.command();
  const v1::Allocation& allocation = order.allocation();
  NamedAmounts resources = ToMap(allocation.resources());
  const auto& shared = order.gang().devices_on_node();
  const GpuView view = gpus.ViewFor({allocation.devices().begin(), allocation.devices().end()},
                                    {shared.begin(), shared.end()});
  supervisor::Launch launch{
      .arguments = {command.arguments().begin(), command.arguments().end()},

      .directory = command.directory(),
      .umask = command.has_umask() ? command.umask() : S_IWGRP | S_IWOTH,

      .output_is_default = command.output_is_default() ? 1 : 0,
      .merges_streams = command.merges_streams() || command.output_is_default() ? 1 : 0,
      .most_log_bytes = options.most_log_bytes ? std::max<int64_t>(*options.most_log_bytes, 1) : 0,
      .hidden_devices = view.hidden_files,
      .memory_bytes = std::llround(resources["memory"]),
      .cpu_thousandths = std::llround(resources["cpu"] * 1000),
      .grace_ms = std::llround(order.grace_seconds() * 1000),
      .time_limit_ms = LimitInMilliseconds(order.time_limit_seconds()),
      .input = order.gang().rank() == 0 ? int64_t{command.input()} : supervisor::kNoInput,
      .is_idle = command.first_only() && order.gang().rank() != 0 ? 1 : 0,
      .warning_signal = command.warning().signal(),
      .warning_ms = std::llround(command.warning().seconds_before() * 1000),
      .warns_steps = command.warning().to_steps() ? 1 : 0};
  if (command.external()) return WrongState("its command is not one that an agent runs");
  AddEnvironment(order, account, view, way_to_daemon, launch);
  if (launch.is_idle == 0) AddOutputs(order, account, launch);
  if (launch.is_idle == 0 && !command.script().empty()) AddScript(command.script(), launch);
  if (OffersMpi(order)) AddStep(StepOfGang(order.gang()), launch);
  if (!command.image().empty()) {
    ASSIGN_OR_RETURN(launch.wrapper, WrapperFor(order, options, account));
  }
  if (geteuid() != 0) return launch;
  launch.user = account.user;
  launch.group = account.group;
  std::ranges::copy(GroupsOf(account), std::back_inserter(launch.groups));
  return launch;
}

}  // namespace fairshare
