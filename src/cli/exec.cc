#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "client/conversation.h"
#include "client/lookup.h"

namespace fairshare {

namespace {

struct ExecFlags {
  std::string app;
  std::vector<int64_t> indexes;
  std::vector<std::string> arguments;
  bool terminal = false;
  bool no_terminal = false;
  bool no_input = false;
  bool all = false;
  std::optional<int64_t> tasks;
  ServerFlags server;
};

v1::Step StepFor(const std::string& key, size_t member, size_t members, int tasks) {
  v1::Step step;
  step.set_key(key);
  for (auto left = members; left > 0; --left) step.add_tasks_by_member(tasks);
  step.set_member(static_cast<int>(member));
  step.set_labels(members * tasks > 1);
  for (int task = 0; task < tasks; ++task)
    (*step.add_tasks()->mutable_environment())["FAIRSHARE_TASK"] =
        absl::StrCat(member * tasks + task);
  return step;
}

absl::Status ExecIn(const ExecFlags& flags) {
  if (flags.arguments.empty())
    return WrongUsage("give the command after --, as in `fairshare exec train -- nvidia-smi`");
  const bool is_step = flags.all || flags.tasks || flags.indexes.size() > 1;
  if (flags.terminal && (is_step || flags.no_terminal))
    return WrongUsage("--pty is for one process");
  if (!std::ranges::all_of(flags.arguments, IsUtf8)) return Invalid("the command is not UTF-8");
  const Signals signals = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.app));
  ASSIGN_OR_RETURN(std::vector<v1::Allocation> running, FindRunning(client, app, flags.indexes));
  if (!flags.all && flags.indexes.empty()) running.resize(1);
  if (std::cmp_greater(running.size(), limits::kGatheredMembers))
    return Invalid("that is more than the limit of ", limits::kGatheredMembers, " allocations");
  const bool at_terminal = isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 &&
                           !flags.no_terminal && !flags.no_input;
  const std::string key = UniqueKey();
  std::vector<v1::Opening> openings(running.size());
  for (size_t member = 0; member < running.size(); ++member) {
    openings[member].set_app_id(app.id());
    openings[member].set_allocation_id(running[member].id());
    v1::Exec& exec = *openings[member].mutable_exec();
    exec.set_key(key);
    exec.mutable_arguments()->Assign(flags.arguments.begin(), flags.arguments.end());
    exec.set_terminal(flags.terminal || (at_terminal && !is_step));
    if (exec.terminal() && CheckName("", Variable("TERM")).ok())
      (*exec.mutable_environment())["TERM"] = Variable("TERM");
    if (is_step)
      *exec.mutable_step() =
          StepFor(key, member, running.size(), static_cast<int>(flags.tasks.value_or(1)));
  }
  ASSIGN_OR_RETURN(const int status, ConverseWithAll(signals, client, openings, !flags.no_input,
                                                     /*all_or_none=*/false));
  return ExitQuietlyWith(status);
}

}  // namespace

void AddExec(CliCommand& root) {
  constexpr int kMostTasks = 256;
  const auto flags = std::make_shared<ExecFlags>();
  CliCommand command = root.Add(
      "exec", "Run the command that follows -- inside a running allocation, under its limits",
      {"fairshare exec train -- nvidia-smi", "fairshare exec sweep --index 7 -- bash",
       "fairshare exec solver --all --tasks 8 -- ./mpi-program"});
  command.Argument("APP", flags->app, "Its id or name")
      .Option("--index", "I,J-K", Into(flags->indexes, ParseIndexes),
              "In these; by default in the lowest that runs")
      .Flag("--all", flags->all, "In all that run, as one world for MPI")
      .Option("--tasks", "N",
              Into(flags->tasks,
                   [](const std::string& text) { return ParseInteger(text, 1, kMostTasks); }),
              "Processes in each (1)")
      .Flag("--pty", flags->terminal,
            "Give it a terminal; by default it gets one if this is at one")
      .Flag("--no-pty", flags->no_terminal, "Give it none")
      .Flag("--no-input", flags->no_input, "Do not read standard input")
      .Trailing(flags->arguments);
  flags->server.AddTo(command);
  command.Run([flags] { return ExecIn(*flags); });
}

}  // namespace fairshare
