#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "client/blocked_signals.h"
#include "client/exit_status.h"
#include "slurm/commands.h"
#include "slurm/held_job.h"
#include "slurm/job_options.h"

namespace fairshare::slurm {

namespace {

absl::StatusOr<int> RunHere(Words words, const std::string& directory) {
  constexpr int kBySignal = 128;
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  if (!directory.empty() && chdir(directory.c_str()) != 0) return FileError("enter", directory);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  errno = posix_spawnp(&child, pointers[0], nullptr, &attributes, pointers.data(), environ);
  if (errno != 0) return FileError("run", words[0]);
  const Signals awaited = {SIGCHLD, SIGTERM, SIGHUP};
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (awaited.Wait() != SIGCHLD) kill(child, SIGHUP);
  }
  return WIFSIGNALED(status) ? kBySignal + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace

absl::Status Salloc(const Words& words) {
  ASSIGN_OR_RETURN(Arguments options, ParseJobOptions(Starter::kSalloc, words));
  RETURN_IF_ERROR(CompleteJobOptions(Starter::kSalloc, {}, options));
  const std::string name =
      options.rest.empty() ? "interactive" : std::filesystem::path(options.rest[0]).filename();
  if (options.rest.empty())
    options.rest = {Variable("SHELL").empty() ? "/bin/sh" : Variable("SHELL")};
  // No other thread may take them.
  [[maybe_unused]] const Signals blocked = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGCHLD};
  ASSIGN_OR_RETURN(Client client, Connect());
  ASSIGN_OR_RETURN(const int status, WithHeldJob(client, options, name, [&](const v1::App& app) {
                     if (!options.has("quiet"))
                       Remark(absl::StrCat("Granted job allocation ", app.id()));
                     const absl::StatusOr<int> outcome =
                         RunHere(options.rest, options.get("chdir"));
                     if (!options.has("quiet"))
                       Remark(absl::StrCat("Relinquishing job allocation ", app.id()));
                     return outcome;
                   }));
  return ExitQuietlyWith(status);
}

}  // namespace fairshare::slurm
