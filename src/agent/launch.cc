#include "agent/launch.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "agent/process.h"
#include "api/specs.h"
#include "base/output_pattern.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

namespace {

// Debian's and most other systems' range for people.
constexpr uid_t kFirstPerson = 1000;
constexpr uid_t kNobody = 65'534;

// The submitter's way to the daemon, and what another command was told.
constexpr std::array kSubmittersOwn = {"FAIRSHARE_TOKEN_FILE",  "FAIRSHARE_CA_FILE",
                                       "FAIRSHARE_SERVER_NAME", "FAIRSHARE_INSECURE_NO_TLS",
                                       "FAIRSHARE_RANK",        "FAIRSHARE_GANG_SIZE"};

struct UnixAccount {
  std::string name;
  uid_t user = 0;
  gid_t group = 0;
  std::string home;
};

// NOLINTBEGIN(concurrency-mt-unsafe): one thread starts commands.
std::optional<UnixAccount> ToAccount(const passwd* entry) {
  if (entry == nullptr) return std::nullopt;
  return UnixAccount{entry->pw_name, entry->pw_uid, entry->pw_gid, entry->pw_dir};
}

absl::StatusOr<UnixAccount> Named(const std::string& name) {
  std::optional<UnixAccount> account = ToAccount(getpwnam(name.c_str()));
  // Some directories match in any letter case, where tokens do not.
  if (!account || account->name != name)
    return NotFound("there is no account named ", Quoted(name), " on this node");
  return *std::move(account);
}

UnixAccount OwnAccount() {
  return ToAccount(getpwuid(geteuid())).value_or(UnixAccount{.user = geteuid(), .home = "/"});
}
// NOLINTEND(concurrency-mt-unsafe)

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
  if ((account.user < kFirstPerson || account.user == kNobody) &&
      !options.allowed_users.contains(user))
    return WrongState(Quoted(user),
                      " is a system account here, and not in the agent's --allow-users");
  return account;
}

std::vector<int64_t> GroupsOf(const UnixAccount& account) {
  int count = 0;
  getgrouplist(account.name.c_str(), account.group, nullptr, &count);
  std::vector<gid_t> groups(count);
  getgrouplist(account.name.c_str(), account.group, groups.data(), &count);
  groups.resize(std::min<size_t>(count, groups.size()));
  return {groups.begin(), groups.end()};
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
  if (!order.has_gang()) return variables;
  variables["RANK"] = variables["FAIRSHARE_RANK"] = absl::StrCat(order.gang().rank());
  variables["WORLD_SIZE"] = variables["FAIRSHARE_GANG_SIZE"] = absl::StrCat(order.gang().size());
  variables["MASTER_ADDR"] = order.gang().leader_address();
  variables["MASTER_PORT"] = absl::StrCat(order.gang().leader_port());
  // Each member sees only its own GPUs, so to a framework it is alone on a machine.
  variables["LOCAL_RANK"] = "0";
  variables["LOCAL_WORLD_SIZE"] = "1";
  return variables;
}

std::vector<std::string> EnvironmentFor(const v1::StartOrder& order, const UnixAccount& account,
                                        const GpuView& gpus, const Variables& way_to_daemon) {
  // The first to name a variable wins.
  Variables variables = OwnVariables(order, gpus);
  variables.insert(way_to_daemon.begin(), way_to_daemon.end());
  for (const auto& [name, value] : order.command().environment()) {
    if (std::ranges::count(kSubmittersOwn, name) == 0) variables.emplace(name, value);
  }
  variables.insert({{"PATH", kUsualPath}, {"HOME", account.home}, {"USER", account.name}});
  std::vector<std::string> environment;
  environment.reserve(variables.size());
  for (const auto& [name, value] : variables) environment.push_back(absl::StrCat(name, "=", value));
  return environment;
}

std::vector<std::string> OutputsFor(const v1::StartOrder& order, const UnixAccount& account) {
  const v1::Allocation& allocation = order.allocation();
  if (order.command().output().empty()) return {};
  const std::string file = ExpandOutputPattern(order.command().output(), allocation.app_id(),
                                               allocation.index(), allocation.attempt());
  if (!order.command().output_is_default()) return {file};
  const auto home = order.command().environment().find("HOME");
  return {file, std::filesystem::path(home == order.command().environment().end() ? account.home
                                                                                  : home->second) /
                    file};
}

}  // namespace

int64_t LimitInMilliseconds(double seconds) { return std::llround(std::ceil(seconds * 1000)); }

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
      .environment = EnvironmentFor(order, account, view, way_to_daemon),
      .directory = command.directory(),
      .umask = command.has_umask() ? command.umask() : S_IWGRP | S_IWOTH,
      .outputs = OutputsFor(order, account),
      .output_is_default = command.output_is_default() ? 1 : 0,
      .merges_streams = command.merges_streams() || command.output_is_default() ? 1 : 0,
      .most_log_bytes = options.most_log_bytes ? std::max<int64_t>(*options.most_log_bytes, 1) : 0,
      .hidden_devices = view.hidden_files,
      .memory_bytes = std::llround(resources["memory"]),
      .cpu_thousandths = std::llround(resources["cpu"] * 1000),
      .grace_ms = std::llround(order.grace_seconds() * 1000),
      .time_limit_ms = LimitInMilliseconds(order.time_limit_seconds())};
  if (geteuid() != 0) return launch;
  launch.user = account.user;
  launch.group = account.group;
  launch.groups = GroupsOf(account);
  return launch;
}

}  // namespace fairshare
