// Starts one member's tasks of a step, and lets MPI programs among them find the rest.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <thread>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "api/client.h"
#include "base/files.h"
#include "tasks/failures.h"
#include "tasks/pmi_server.h"
#include "tasks/pmix_host.h"

namespace fairshare {

namespace {

using TaskVariables = std::map<std::string, std::string>;

void AddVariable(absl::string_view text, TaskVariables& variables) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits('=', 1));
  variables[sides.first] = sides.second;
}

void CopyWithLabel(int from, int to, const std::string& label) {
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(fdopen(from, "r"), fclose);
  char* line = nullptr;
  size_t room = 0;
  for (ssize_t size = 0; (size = getline(&line, &room, stream.get())) > 0;) {
    const std::string text =
        absl::StrCat(label, absl::string_view(line, size), line[size - 1] == '\n' ? "" : "\n");
    std::ignore = write(to, text.data(), text.size());
  }
  free(line);  // NOLINT(cppcoreguidelines-no-malloc)
}

class Tasks {
 public:
  Tasks(v1::Step step, char** command) : world_(std::move(step)), command_(command) {
    for (char** variable = environ; *variable != nullptr; ++variable) {
      if (!absl::StartsWith(*variable, "FAIRSHARE_STEP")) AddVariable(*variable, inherited_);
    }
  }

  // Returns as `wait` gives it the status of the task that ended worst.
  int Run() {
    const v1::Step& step = world_.step();
    std::vector<std::vector<std::string>> of_pmix(step.tasks_size());
    if (std::string directory = Variable("FAIRSHARE_STEP_DIRECTORY") + "/XXXXXX"; !step.no_mpi()) {
      const auto started = mkdtemp(directory.data()) == nullptr ? FileError("make", directory)
                                                                : StartPmix(world_, directory);
      // Going on would make an MPI program many worlds of one.
      if (!started.ok())
        World::End(1, absl::StrCat("cannot offer PMIx: ", started.status().message()));
      of_pmix = *started;
    }
    if (step.has_umask()) umask(step.umask());
    if (step.truncates_output()) EmptyFiles();
    for (int task = 0; task < step.tasks_size(); ++task) Start(task, of_pmix[task]);
    const Failures failures = AwaitTasks();
    labellers_.clear();
    if (!step.failure_prefix().empty()) ReportFailures(step.failure_prefix(), failures);
    return WorstOf(failures);
  }

 private:
  // Tasks on other nodes may have the same files, so none starts before all are empty.
  void EmptyFiles() const {
    bool has_files = false;
    for (const v1::StepTask& task : world_.step().tasks()) {
      for (const std::string& path : {task.output(), task.error()}) {
        has_files |= !path.empty();
        std::ignore = truncate(path.c_str(), 0);
      }
    }
    if (has_files) world_.Gather("files", "empty");
  }

  Failures AwaitTasks() const {
    Failures failures;
    int status = 0;
    for (pid_t child = 0; (child = wait(&status)) > 0;) {
      const bool all_or_none = world_.step().all_or_none();
      if (status == 0 || !ranks_.contains(child) || (all_or_none && !failures.empty())) continue;
      failures[status].insert(ranks_.at(child));
      // It leaves its group of processes, to kill the rest of that.
      if (all_or_none && setpgid(0, getpgid(getppid())) == 0) kill(-getpid(), SIGKILL);
    }
    return failures;
  }

  int OpenOutput(const std::string& path, int otherwise, int rank) {
    const v1::Step& step = world_.step();
    const int file =
        path.empty() ? otherwise
                     : open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE);
    if (file < 0) World::End(1, std::string(FileError("open", path).message()));
    std::array<int, 2> pipe{};
    if (!step.labels() || pipe2(pipe.data(), O_CLOEXEC) != 0)
      return fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    labellers_.emplace_back(CopyWithLabel, pipe[0], file,
                            absl::StrFormat("%*d: ", absl::StrCat(world_.size() - 1).size(), rank));
    return pipe[1];
  }

  void Start(int task, const std::vector<std::string>& of_pmix) {
    const v1::StepTask& given = world_.step().tasks(task);
    const int rank = world_.first_rank() + task;
    TaskVariables variables = inherited_;
    std::array<int, 2> sockets = {-1, -1};
    if (!world_.step().no_mpi() &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) == 0) {
      for (const std::string& variable : of_pmix) AddVariable(variable, variables);
      variables["PMI_FD"] = absl::StrCat(sockets[1]);
      variables["PMI_RANK"] = absl::StrCat(rank);
      variables["PMI_SIZE"] = absl::StrCat(world_.size());
      std::thread([this, own = sockets[0]] { pmi_.Serve(own); }).detach();
    }
    for (const auto& [name, value] : given.environment()) variables[name] = value;
    const FileHandle socket(sockets[1]);
    const FileHandle input(task == 0 ? dup(STDIN_FILENO) : open("/dev/null", O_RDONLY));
    const FileHandle output(OpenOutput(given.output(), STDOUT_FILENO, rank));
    const FileHandle error(OpenOutput(given.error(), STDERR_FILENO, rank));
    std::vector<std::string> texts;
    for (const auto& [name, value] : variables) texts.push_back(absl::StrCat(name, "=", value));
    std::vector<char*> environment(texts.size() + 1);
    std::ranges::transform(texts, environment.begin(),
                           [](std::string& text) { return text.data(); });
    const pid_t child = fork();
    if (child < 0) World::End(1, "the node cannot start another process");
    if (child == 0)
      Become({input.get(), output.get(), error.get()}, socket.get(), environment.data());
    ranks_[child] = rank;
  }

  [[noreturn]] void Become(std::array<int, 3> standard, int socket, char** environment) const {
    constexpr int kCannotRun = 126;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int stream = 0; stream < std::ssize(standard); ++stream) dup2(standard[stream], stream);
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    fcntl(socket, F_SETFD, 0);
    for (const auto& [number, soft] : world_.step().soft_limits()) {
      const auto resource =
          static_cast<__rlimit_resource>(std::clamp<int>(number, 0, RLIM_NLIMITS));
      rlimit limit{};
      getrlimit(resource, &limit);
      limit.rlim_cur = std::min<rlim_t>(soft, limit.rlim_max);
      setrlimit(resource, &limit);
    }
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    execvpe(*command_, command_, environment);
    const int error = errno;
    dprintf(STDERR_FILENO, "fairshare: cannot run %s: %s\n", *command_, strerrordesc_np(error));
    _exit(error == ENOENT ? kCannotRun + 1 : kCannotRun);
  }

  World world_;
  char** command_;
  TaskVariables inherited_;
  std::map<pid_t, int> ranks_;
  PmiServer pmi_{world_};
  std::vector<std::jthread> labellers_;
};

[[noreturn]] void RunTasks(char** command) {
  // Signals are for the tasks, which get them directly.
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  std::string bytes;
  v1::Step step;
  if (*command == nullptr || !absl::Base64Unescape(Variable("FAIRSHARE_STEP"), &bytes) ||
      !step.ParseFromString(bytes) || step.member() < 0 ||
      step.member() >= step.tasks_by_member_size() ||
      step.tasks_by_member(step.member()) != step.tasks_size() ||
      std::ranges::min(step.tasks_by_member()) < 1)
    World::End(
        2,
        "this program is started by `fairshare agent`, with a step whose numbers of tasks agree");
  SendGrpcLogsTo([](absl::string_view /*line*/) {});
  Tasks tasks(std::move(step), command);
  const int status = tasks.Run();
  if (WIFSIGNALED(status)) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    sigdelset(&all, WTERMSIG(status));
    std::signal(WTERMSIG(status), SIG_DFL);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    std::raise(WTERMSIG(status));
  }
  _exit(WEXITSTATUS(status));
}

}  // namespace

}  // namespace fairshare

// NOLINTNEXTLINE(bugprone-exception-escape): an exception here is a bug, and should leave a core.
int main(int /*argc*/, char** argv) { fairshare::RunTasks(argv + 1); }
