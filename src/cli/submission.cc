#include "cli/submission.h"

#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "api/specs.h"
#include "base/duration.h"
#include "base/output_pattern.h"
#include "base/signals.h"
#include "base/text.h"
#include "cli/times.h"
#include "client/lookup.h"
#include "fairshare/v1/query_service.pb.h"
#include "re2/re2.h"

namespace fairshare {

namespace {

absl::StatusOr<bool> IsForAnother(const SubmissionFlags& flags, Client& client) {
  if (flags.user.empty()) return false;
  ASSIGN_OR_RETURN(const auto cluster,
                   client.Call<v1::GetClusterResponse>(v1::GetClusterRequest()));
  return cluster.caller() != flags.user;
}

absl::StatusOr<std::string> ReadScript(const std::string& path) {
  if (!Exists(path))
    return WrongUsage(
        absl::StrCat("there is no script ", Quoted(path), "; a command goes after --"));
  ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (text.empty() || absl::StrContains(text, '\0'))
    return Invalid(Printable(path),
                   text.empty() ? " is empty" : " is not a text in UTF-8; a program goes after --");
  if (absl::StrContains(text, "\n#SBATCH"))
    std::cerr << "fairshare: warning: only sbatch reads the #SBATCH lines of a script\n";
  return PlainScript(text);
}

absl::StatusOr<std::shared_ptr<const Command>> CommandOf(const SubmissionFlags& flags,
                                                         Client& client) {
  // Its user can read a command's environment, so they must not get the submitter's.
  ASSIGN_OR_RETURN(const bool for_another, IsForAnother(flags, client));
  Environment::Variables variables = flags.variables;
  if (!for_another) variables.merge(EnvironmentToSend());
  ASSIGN_OR_RETURN(Command command,
                   CommandHere(flags.script.empty() ? flags.arguments : flags.script, variables));
  if (!flags.script.empty()) {
    ASSIGN_OR_RETURN(command.script, ReadScript(flags.script.front()));
  }
  if (!flags.error_file.empty() && flags.output_file.empty())
    return WrongUsage("--error needs --output");
  command.output = flags.OutputPattern();
  command.output_is_default = flags.keeps_output && flags.output_file.empty();
  command.merges_streams = flags.merges_streams;
  command.image = flags.image;
  command.error = flags.error_file;
  command.warning = flags.warning;
  command.input = flags.input;
  command.truncates_output = flags.truncates;
  command.first_only = flags.first_only;
  command.no_mpi = flags.no_mpi;
  for (const std::string& text : {command.output, command.error, command.image}) {
    if (!IsUtf8(text)) return Invalid(Quoted(text), " is not UTF-8");
  }
  return std::make_shared<const Command>(std::move(command));
}

absl::StatusOr<StartRules> StartRulesOf(const SubmissionFlags& flags, Client& client) {
  static const RE2 kOneIndex(R"((.+)\[(\d+)\])");
  if (flags.by_index && flags.after.empty())
    return WrongUsage("--by-index needs --after, --after-any or --after-failure");
  StartRules rules{.begin = flags.begin, .held = flags.hold ? HeldBy::kUser : HeldBy::kNobody};
  for (const auto& [given, condition] : flags.after) {
    Dependency& dependency =
        rules.after.emplace_back(Dependency{.condition = condition, .by_index = flags.by_index});
    std::string name = given;
    if (int64_t index = 0; RE2::FullMatch(given, kOneIndex, &name, &index))
      dependency.index = index;
    ASSIGN_OR_RETURN(const v1::App other, FindApp(client, name));
    dependency.app = AppId{other.id()};
  }
  return rules;
}

absl::StatusOr<Warning> ParseWarning(const std::string& text) {
  const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('@', 1));
  ASSIGN_OR_RETURN(const int signal, ParseSignal(parts.first));
  ASSIGN_OR_RETURN(const absl::Duration before,
                   ParseDuration(parts.second.empty() ? "60s" : parts.second));
  return Warning{signal, before};
}

}  // namespace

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
  if (const absl::Status status = CheckOutputPattern(output_file, HowMany() > 1 && !first_only);
      !status.ok())
    return WrongUsage(std::string(status.message()));
  if (HowMany() > 1 && !first_only && !output_file.empty() && !output_file.starts_with("/dev/") &&
      !TellsIndexesApart(output_file))
    std::cerr << "fairshare: all " << HowMany() << " will write to the one file "
              << Printable(output_file) << "; with %i in its name each gets its own\n";
  ASSIGN_OR_RETURN(request.resources, ParseResources(resources, client));
  const std::vector<std::string>& words = script.empty() ? arguments : script;
  if (!words.empty()) {
    ASSIGN_OR_RETURN(request.command, CommandOf(*this, client));
  }
  ASSIGN_OR_RETURN(StartRules start, StartRulesOf(*this, client));
  const AppSpec app{
      .settings = {.name = name.value_or(
                       words.empty() ? "app" : std::filesystem::path(words.front()).filename()),
                   .user = user,
                   .retry_key = retry_key.empty() ? UniqueKey() : retry_key,
                   .labels = ToMap(labels),
                   .priority = static_cast<int32_t>(priority),
                   .weight = weight},
      .queue = queue,
      .requests = {std::move(request)},
      .start = std::move(start),
      .singleton = singleton};
  // Protobuf cannot carry text that is not UTF-8, so the daemon would never get to say so.
  RETURN_IF_ERROR(CheckName("the app name", app.settings.name));
  v1::SubmitAppRequest submission;
  ToProto(app, submission);
  ASSIGN_OR_RETURN(const auto response, client.Call<v1::SubmitAppResponse>(submission));
  return response.app();
}

absl::Status ReportSubmission(const v1::App& app) {
  if (app.state() == v1::APP_STATE_CANCELLED)
    return WrongState("app ", app.id(), " will never run: ", app.reason());
  std::cerr << "Submitted " << Printable(app.name()) << " to " << Printable(app.queue()) << ": "
            << app.running() << " running, " << app.pending() << " pending"
            << (app.reason().empty() ? "" : " (" + Printable(app.reason()) + ")") << "\n";
  return absl::OkStatus();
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
          "--selector", "K=V|V,...", IntoSelector(selector),
          "Only nodes with these labels, or with K!=V without them. The label `node` is a node's "
          "name")
      .Flag("--gang", placement.gang, "Start all its allocations at once, or none")
      .Option("--same-label", "KEY", placement.same_label,
              "Put a gang on nodes with one value of this label")
      .Flag("--spread", placement.spread, "Use different nodes where there is room")
      .Options("--prefer", "K=V|V,...", IntoSelector(placement.prefer),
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
              "Higher goes first among your apps in its queue (0)")
      .Option("--weight", "W", Into(weight, ParseNumber),
              "Its claim against your other apps in its queue (1)")
      .Option("-u,--user", "NAME", user,
              "Submit for this user; only with an admin or service token. This shell's variables "
              "are then left out")
      .Option("--retry-key", "KEY", retry_key,
              "Submitting again with the same key makes no second app")
      .Option("--image", "IMAGE", image,
              "Run it in this SIF file or image, as in docker://debian, through Apptainer")
      .Option("--error", "FILE", Into(error_file, file_name),
              "With --output: another file for standard error")
      .Flag("--truncate", truncates, "Empty those files first")
      .Option("--signal", "SIGNAL[@TIME]", Into(warning, ParseWarning),
              "Send it this so long before its time limit (60s), and when it is preempted")
      .Flag("--one-per-node", placement.one_per_node, "No two members of a gang share a node")
      .Flag("--first-only", first_only,
            "Only rank 0 of a gang runs it; `exec --all` reaches the others")
      .Flag("--no-mpi", no_mpi, "Do not offer a gang PMI and PMIx")
      .Trailing(arguments)
      .Leading(script);
  AddStartRulesTo(to);
}

void SubmissionFlags::AddStartRulesTo(CliCommand& to) {
  const auto awaiting = [this](Condition condition) {
    return [this, condition](const std::string& text) {
      google::protobuf::RepeatedPtrField<std::string> names;
      RETURN_IF_ERROR(IntoNames(names)(text));
      for (const std::string& other : names) after.emplace_back(other, condition);
      return absl::OkStatus();
    };
  };
  to.Options("--after", "APP,...", awaiting(Condition::kSuccess),
             "Start once these have succeeded; APP[3] is one index")
      .Options("--after-any", "APP,...", awaiting(Condition::kAny),
               "Start once these have ended in any way")
      .Options("--after-failure", "APP,...", awaiting(Condition::kFailure),
               "Start once these have failed")
      .Options("--after-start", "APP,...", awaiting(Condition::kStart),
               "Start once these have started")
      .Flag("--by-index", by_index, "Each index waits only for the same index of that array")
      .Option("--begin", "WHEN", Into(begin, ParseFutureTime),
              "Start no sooner than this, as in 2h, 18:00 or 2026-12-31T18:00")
      .Flag("--singleton", singleton, "Start once your earlier apps of the same name have ended")
      .Flag("--hold", hold, "Start only after `fairshare release`");
}

}  // namespace fairshare
