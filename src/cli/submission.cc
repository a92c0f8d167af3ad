#include "cli/submission.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/output_pattern.h"
#include "base/text.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {

namespace {

absl::Status AddToSelector(Selector& selector, const std::string& text) {
  google::protobuf::Map<std::string, std::string> terms;
  RETURN_IF_ERROR(IntoLabels(terms)(text));
  for (const auto& [given, values] : terms) {
    absl::string_view key = absl::StripAsciiWhitespace(given);
    const char* const negation = absl::ConsumeSuffix(&key, "!") ? "!" : "";
    if (key.find_first_of("<>") != absl::string_view::npos)
      return Invalid("a selector can compare only with = and !=");
    for (const absl::string_view value : absl::StrSplit(absl::StripPrefix(values, "="), '|'))
      selector[absl::StrCat(absl::StripAsciiWhitespace(key), negation)].emplace_back(
          absl::StripAsciiWhitespace(value));
  }
  return absl::OkStatus();
}

absl::StatusOr<NamedAmounts> ParseResources(const std::string& text, Client& client) {
  // Most name only built-in kinds, and so need not wait for a call.
  if (absl::StatusOr<NamedAmounts> built_in = KindTable().ParseList(text); built_in.ok())
    return built_in;
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  const absl::StatusOr<NamedAmounts> amounts = kinds.ParseList(text);
  return amounts.ok() ? amounts : Within("--resources", amounts.status());
}

absl::StatusOr<bool> IsForAnother(const SubmissionFlags& flags, Client& client) {
  if (flags.user.empty()) return false;
  ASSIGN_OR_RETURN(const auto cluster,
                   client.Call<v1::GetClusterResponse>(v1::GetClusterRequest()));
  return cluster.caller() != flags.user;
}

absl::StatusOr<std::shared_ptr<const Command>> CommandOf(const SubmissionFlags& flags,
                                                         Client& client) {
  // Its user can read a command's environment, so they must not get the submitter's.
  ASSIGN_OR_RETURN(const bool for_another, IsForAnother(flags, client));
  Environment::Variables variables = flags.variables;
  if (!for_another) variables.merge(EnvironmentToSend());
  std::error_code lost;
  Command command{.arguments = flags.arguments,
                  .environment = Environment(std::move(variables)),
                  .directory = std::filesystem::current_path(lost),
                  .output = flags.OutputPattern(),
                  .output_is_default = flags.keeps_output && flags.output_file.empty(),
                  .merges_streams = flags.merges_streams};
  if (lost) return WrongState("cannot tell the current directory: ", lost.message());
  // It can be read only by setting it.
  command.umask = umask(0);
  umask(*command.umask);
  std::vector<std::string> texts = flags.arguments;
  texts.insert(texts.end(), {command.directory, command.output});
  for (const std::string& text : texts) {
    if (!IsUtf8(text)) return Invalid(Quoted(text), " is not UTF-8");
  }
  return std::make_shared<const Command>(std::move(command));
}

}  // namespace

std::map<std::string, std::string> EnvironmentToSend() {
  std::map<std::string, std::string> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::pair<std::string, std::string> sides =
        absl::StrSplit(*variable, absl::MaxSplits('=', 1));
    if (sides.first.empty() || sides.first == "FAIRSHARE_TOKEN" || sides.first == "FAIRSHARE_JOIN")
      continue;
    if (IsUtf8(*variable)) {
      environment.insert(sides);
    } else {
      std::cerr << "fairshare: warning: the variable " << Quoted(sides.first)
                << " is not UTF-8, so it is left out\n";
    }
  }
  return environment;
}

int64_t SubmissionFlags::HowMany() const {
  return keep.value_or(count.value_or(std::max<int64_t>(1, std::ssize(array.indexes))));
}

std::string SubmissionFlags::OutputPattern() const {
  if (!keeps_output || !output_file.empty()) return output_file;
  return HowMany() > 1 || keep || !array.indexes.empty() ? "fairshare-%j-%i.out"
                                                         : "fairshare-%j.out";
}

absl::StatusOr<v1::App> SubmissionFlags::Submit(Client& client) const {
  if ((count ? 1 : 0) + (keep ? 1 : 0) + (array.indexes.empty() ? 0 : 1) > 1)
    return WrongUsage(array.indexes.empty() ? "give --count or --keep, not both"
                                            : "--index takes the place of --count and --keep");
  RequestSpec request{.mode = keep ? RequestMode::kKeep : RequestMode::kCount,
                      .number = HowMany(),
                      .selector = selector,
                      .time_limit = time_limit,
                      .driver = driver,
                      .placement = placement,
                      .array = array};
  if (requeue && no_requeue) return WrongUsage("give --requeue or --no-requeue, not both");
  if (requeue || no_requeue) request.requeue = requeue ? Requeue::kAlways : Requeue::kNever;
  if (const absl::Status status = CheckOutputPattern(output_file, HowMany() > 1); !status.ok())
    return WrongUsage(std::string(status.message()));
  if (HowMany() > 1 && !output_file.empty() && !output_file.starts_with("/dev/") &&
      !TellsIndexesApart(output_file))
    std::cerr << "fairshare: all " << HowMany() << " will write to the one file "
              << Printable(output_file) << "; with %i in its name each gets its own\n";
  ASSIGN_OR_RETURN(request.resources, ParseResources(resources, client));
  if (!arguments.empty()) {
    ASSIGN_OR_RETURN(request.command, CommandOf(*this, client));
  }
  const AppSpec app{
      .settings = {.name = name.value_or(arguments.empty()
                                             ? "app"
                                             : std::filesystem::path(arguments.front()).filename()),
                   .user = user,
                   .retry_key = retry_key.empty() ? UniqueKey() : retry_key,
                   .labels = ToMap(labels),
                   .priority = static_cast<int32_t>(priority),
                   .weight = weight},
      .queue = queue,
      .requests = {std::move(request)}};
  // Protobuf cannot carry text that is not UTF-8, so the daemon would never get to say so.
  RETURN_IF_ERROR(CheckName("the app name", app.settings.name));
  v1::SubmitAppRequest submission;
  ToProto(app, submission);
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::SubmitAppResponse>(submission));
  return response.app();
}

void ReportSubmission(const v1::App& app) {
  std::cerr << "Submitted " << Printable(app.name()) << " to " << Printable(app.queue()) << ": "
            << app.running() << " running, " << app.pending() << " pending"
            << (app.reason().empty() ? "" : " (" + Printable(app.reason()) + ")") << "\n";
}

void SubmissionFlags::AddTo(CliCommand& to) {
  const auto number = [](const std::string& text) {
    return ParseInteger(text, 1, limits::kAllocationsPerRequest);
  };
  const auto as_is = [](const std::string& text) { return absl::StatusOr<std::string>(text); };
  const auto file_name = [](const std::string& text) -> absl::StatusOr<std::string> {
    if (!OutputFlag().Set(text).ok()) return text;
    return Invalid("it names a file here; write ./", text,
                   " for a file of that name, or on `submit` -o ", text, " for the format");
  };
  const auto variable = [this](const std::string& text) {
    const size_t sign = text.find('=');
    if (sign == 0 || sign == std::string::npos || !IsUtf8(text))
      return Invalid(Quoted(text), " is not NAME=VALUE");
    variables[text.substr(0, sign)] = text.substr(sign + 1);
    return absl::OkStatus();
  };
  to.Option("-n,--name", "NAME", Into(name, as_is), "By default the program's name, else \"app\"")
      .Option("-q,--queue", "PATH", queue, "A leaf; by default where the routing rules send it")
      .Option("-c,--count", "K", Into(count, number), "Allocations to run in all (1)")
      .Option("--keep", "K", Into(keep, number),
              "Allocations to hold at a time, replacing those that end")
      .Option("-r,--resources", "R", resources,
              "For each allocation, as in cpu=0.5,memory=8Gi. What is left out has the queue's "
              "default, or else a CPU for each GPU and 2Gi for each CPU plus 8Gi for each GPU")
      .Option("-t,--time-limit", "TIME", Into(time_limit, ParseDuration),
              "Stop each allocation this long after its start")
      .Option("--index", "I,J-K", Into(array.indexes, ParseIndexes),
              "Run these indexes, instead of 0 to count - 1")
      .Option("--max-parallel", "K", Into(array.max_parallel, number), "The most to run at a time")
      .Option("--retries", "N",
              Into(array.retries,
                   [](const std::string& text) { return ParseInteger(text, 0, limits::kRetries); }),
              "How often to run an index again if it fails (0)")
      .Flag("--requeue", requeue, "Run it again if its node is lost, where it may still be running")
      .Flag("--no-requeue", no_requeue, "Never run it again, even after a preemption")
      .Option("--output", "FILE", Into(output_file, file_name),
              "Append the command's output here, with %j for the app's id, %i for the index and %t "
              "for the attempt")
      .Options("--env", "NAME=VALUE", variable, "A variable for the command, beside this shell's")
      .Flag("--driver", driver, "It only steers other work, so max_driver_share applies")
      .Options(
          "--selector", "K=V|V,...",
          [this](const std::string& text) { return AddToSelector(selector, text); },
          "Only nodes with these labels, or with K!=V without them. The label `node` is a node's "
          "name")
      .Flag("--gang", placement.gang, "Start all its allocations at once, or none")
      .Option("--same-label", "KEY", placement.same_label,
              "Put a gang on nodes with one value of this label")
      .Flag("--spread", placement.spread, "Use different nodes where there is room")
      .Options(
          "--prefer", "K=V|V,...",
          [this](const std::string& text) { return AddToSelector(placement.prefer, text); },
          "Try nodes with these labels first")
      .Option("--prefer-for", "TIME", Into(placement.prefer_for, ParseDuration),
              "How long to wait for those before taking any (30s)")
      .Option("--ports", "N",
              Into(placement.ports,
                   [](const std::string& text) {
                     return ParseInteger(text, 0, limits::kPortsPerAllocation);
                   }),
              "Ports for each allocation (0)")
      .Options(
          "--volume", "NAME",
          [this](const std::string& name) {
            placement.volumes.push_back(name);
            return CheckName("the volume name", name);
          },
          "A volume that the node must have")
      .Options("--labels", "K=V,...", IntoLabels(labels), "Labels for the app")
      .Option("--priority", "N", Into(priority, ParsePriority),
              "Higher goes first within its queue (0)")
      .Option("--weight", "W", Into(weight, ParseNumber),
              "Its claim against other apps in its queue (1)")
      .Option("-u,--user", "NAME", user,
              "Submit for this user; only with an admin or service token. This shell's variables "
              "are then left out")
      .Option("--retry-key", "KEY", retry_key,
              "Submitting again with the same key makes no second app")
      .Trailing(arguments);
}

}  // namespace fairshare
