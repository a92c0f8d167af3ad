#include "cli/agent.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "agent/agent.h"
#include "api/login.h"
#include "api/specs.h"
#include "base/address.h"
#include "base/duration.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/join.h"
#include "cli/lasting.h"

namespace fairshare {

namespace {

struct AgentFlags {
  AgentOptions options;
  ServerFlags server;
  LogFlag log;
};

// The daemon may be away, so a new kind is a size only if its amount has the unit of one.
absl::StatusOr<NamedAmounts> ParseOffer(const std::string& text) {
  KindTable kinds;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    const std::pair<std::string, std::string> sides = absl::StrSplit(item, '=');
    const absl::string_view name = absl::StripAsciiWhitespace(sides.first);
    if (!sides.second.empty() && !kinds.Find(name))
      RETURN_IF_ERROR(kinds
                          .Declare(name, ParseAmount(sides.second, Unit::kCount).ok()
                                             ? Unit::kCount
                                             : Unit::kBytes)
                          .status());
  }
  return kinds.ParseList(text);
}

absl::StatusOr<std::vector<std::string>> ParseWords(const std::string& text) {
  std::vector<std::string> words = absl::StrSplit(text, ',');
  for (std::string& word : words) {
    absl::StripAsciiWhitespace(&word);
    RETURN_IF_ERROR(CheckName("a name", word));
  }
  return words;
}

absl::Status AddVolume(NodeSpec& node, const std::string& text) {
  const std::vector<std::string> parts = absl::StrSplit(text, absl::ByAnyChar("=,"));
  if (parts.size() < 2 || parts.size() > 3 || (parts.size() == 3 && parts[2] != "shared"))
    return Invalid(Quoted(text), " is not NAME=SIZE or NAME=SIZE,shared");
  ASSIGN_OR_RETURN(const int64_t bytes, ParseSize(parts[1]));
  node.volumes.push_back({parts[0], bytes, parts.size() == 3});
  return absl::OkStatus();
}

absl::Status AddReservation(NodeSpec& node, const std::string& text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string::npos) return Invalid(Quoted(text), " is not QUEUE:KIND=AMOUNT");
  ASSIGN_OR_RETURN(node.reserved[text.substr(0, colon)], ParseOffer(text.substr(colon + 1)));
  return absl::OkStatus();
}

absl::Status RunAgent(AgentFlags& flags) {
  const std::string join = Variable("FAIRSHARE_JOIN");
  ASSIGN_OR_RETURN(ClientOptions daemon, join.empty()
                                             ? flags.server.Options()
                                             : flags.server.WithCertificate(DecodeJoin(join)));
  flags.log.SetUpLogs();
  const Signals signals = Signals::ThatEnd();
  const std::string node = flags.options.node.name.empty() ? HostName() : flags.options.node.name;
  ASSIGN_OR_RETURN(const std::unique_ptr<Agent> agent,
                   Agent::Make(std::move(flags.options), daemon));
  const auto login = LoginSocket::Open(
      LoginDirectory(/*of_agent=*/true), WayIn(daemon),
      [&node, client = std::make_shared<Client>(daemon)](
          const std::string& user,
          const std::vector<std::string>& groups) -> absl::StatusOr<std::string> {
        v1::VouchRequest request;
        request.set_node(node);
        request.set_user(user);
        request.mutable_groups()->Assign(groups.begin(), groups.end());
        ASSIGN_OR_RETURN(const auto response, client->Call<v1::VouchResponse>(request));
        return response.secret();
      });
  if (!login.ok())
    spdlog::debug("accounts cannot sign in here: {}", std::string(login.status().message()));
  const std::jthread waiter([&] {
    signals.Wait();
    agent->Stop();
  });
  absl::Status status = agent->Run();
  kill(getpid(), SIGTERM);
  if (status.ok()) spdlog::info("stopped; running work goes on");
  return status;
}

}  // namespace

void AddNodeFlags(CliCommand& command, AgentOptions& options) {
  NodeSpec& node = options.node;
  const auto labels = [&node](const std::string& text) {
    google::protobuf::Map<std::string, std::string> given(node.labels.begin(), node.labels.end());
    RETURN_IF_ERROR(IntoLabels(given)(text));
    node.labels = ToMap(given);
    return absl::OkStatus();
  };
  command.Option("--name", "NAME", node.name, "The node's; by default the machine's")
      .Option("--resources", "R", Into(node.capacity, ParseOffer),
              "Instead of what is found, kind by kind, as in cpu=30,memory=120Gi")
      .Options("--labels", "K=V,...", labels, "For selectors");
}

void AddAgent(CliCommand& root) {
  const auto flags = std::make_shared<AgentFlags>();
  AgentOptions& options = flags->options;
  options.data_directory = geteuid() == 0 && Variable("XDG_STATE_HOME").empty()
                               ? "/var/lib/fairshare-agent"
                               : UserDirectory("XDG_STATE_HOME", ".local/state") + "-agent";
  const auto allow = [&options](const std::string& text) {
    ASSIGN_OR_RETURN(const std::vector<std::string> users, ParseWords(text));
    options.allowed_users.insert(users.begin(), users.end());
    return absl::OkStatus();
  };
  const auto interval = [](const std::string& text) -> absl::StatusOr<absl::Duration> {
    ASSIGN_OR_RETURN(const absl::Duration time, ParseDuration(text));
    return std::max(time, absl::Milliseconds(100));
  };
  CliCommand command = root.Add("agent", "Make this machine a node, and run commands on it",
                                {"FAIRSHARE_JOIN=... fairshare agent",
                                 "fairshare agent --server head:7411 --token-file node.token "
                                 "--ca-file ca.crt --labels rack=a"});
  AddNodeFlags(command, options);
  command
      .Option("--data-dir", "DIR", options.data_directory,
              "Where it keeps track of commands, and their output")
      .Option("--address", "HOST", options.node.address,
              "Where other nodes reach this one; by default the machine's name")
      .Option("--ports", "A-B,...", Into(options.node.ports, ParsePorts),
              "Ports to give out (31000-31999)")
      .Option("--devices", "ID,...", Into(options.node.devices, ParseWords),
              "The GPUs to offer; by default all that nvidia-smi lists")
      .Options(
          "--volume", "NAME=SIZE[,shared]",
          [&options](const std::string& text) { return AddVolume(options.node, text); },
          "A named part of the disk")
      .Options(
          "--reserve", "QUEUE:R",
          [&options](const std::string& text) { return AddReservation(options.node, text); },
          "Room for one queue alone, as in prod:gpu=2")
      .Option("--run-as", "ACCOUNT", options.run_as,
              "For root: who runs the commands of root and of admin tokens")
      .Options("--allow-users", "U,...", allow,
               "For root: system accounts that may run commands. For others: users whose commands "
               "to run, or *")
      .Option("--apptainer", "FILE", options.apptainer,
              "The program that runs images; by default the one on the PATH")
      .Option("--health-script", "FILE", options.health_script, "The node drains while this fails")
      .Option("--health-interval", "TIME", Into(options.health_interval, interval),
              "Between its runs (30s)")
      .Option("--max-log", "SIZE", Into(options.most_log_bytes, ParseSize),
              "The latest output to keep, for each stream of each command; by default all, while a "
              "tenth of the disk is free")
      .Option("--keep-logs", "SIZE", Into(options.kept_log_bytes, ParseSize),
              "The output to keep of all commands that have ended; by default a tenth of the disk");
  flags->log.AddTo(command);
  flags->server.AddTo(command);
  command.Run([flags] { return RunAgent(*flags); });
}

}  // namespace fairshare
