#include "support/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <system_error>
#include <utility>

namespace fairshare {
namespace {

void Require(bool ok, const char* what) {
  if (!ok) throw std::system_error(errno, std::generic_category(), what);
}

std::vector<char*> Pointers(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

ScratchDirectory::ScratchDirectory() {
  std::string name = std::filesystem::temp_directory_path() / "fairshare-test-XXXXXX";
  Require(mkdtemp(name.data()) != nullptr, "mkdtemp");
  path_ = name;
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string ScratchDirectory::Write(const std::string& name, const std::string& text) const {
  std::ofstream(PathOf(name), std::ios::binary) << text;
  return PathOf(name);
}

Process::Process(const std::vector<std::string>& arguments,
                 const std::vector<std::string>& environment) {
  std::array<int, 2> out{};
  std::array<int, 2> err{};
  Require(pipe2(out.data(), O_CLOEXEC) == 0 && pipe2(err.data(), O_CLOEXEC) == 0, "pipe");
  // A process that logs while nobody reads would otherwise soon block.
  fcntl(err[0], F_SETPIPE_SZ, 1 << 20);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err[1], STDERR_FILENO);
  std::vector<std::string> words = arguments;
  std::vector<std::string> variables = environment;
  variables.emplace_back("PATH=/usr/bin:/bin");
  errno = posix_spawnp(&pid_, words[0].c_str(), &actions, nullptr, Pointers(words).data(),
                       Pointers(variables).data());
  Require(errno == 0, "posix_spawn");
  posix_spawn_file_actions_destroy(&actions);
  close(out[1]);
  close(err[1]);
  out_ = out[0];
  err_ = err[0];
}

Process::~Process() {
  Signal(SIGKILL);
  Wait();
}

bool Process::ReadSome(int patience_millis) {
  if (out_ < 0 && err_ < 0) return false;
  std::array<pollfd, 2> pipes = {{{.fd = out_, .events = POLLIN}, {.fd = err_, .events = POLLIN}}};
  if (poll(pipes.data(), pipes.size(), patience_millis) == 0) return false;
  const auto drain = [](const pollfd& pipe, int& descriptor, std::string& text) {
    if (pipe.revents == 0) return;
    std::array<char, 65536> block{};
    const ssize_t size = read(descriptor, block.data(), block.size());
    if (size > 0) {
      text.append(block.data(), size);
    } else {
      close(std::exchange(descriptor, -1));
    }
  };
  drain(pipes[0], out_, outcome_.out);
  drain(pipes[1], err_, outcome_.err);
  return true;
}

std::string Process::AwaitLog(const std::string& marker) {
  constexpr int kLongestSilenceMillis = 60'000;
  do {
    const size_t at = outcome_.err.find(marker, searched_);
    const size_t end = outcome_.err.find('\n', at);
    if (end == std::string::npos) continue;
    searched_ = end;
    return outcome_.err.substr(at + marker.size(), end - at - marker.size());
  } while (ReadSome(kLongestSilenceMillis));
  return "";
}

void Process::Signal(int signal) const {
  if (pid_ > 0) kill(pid_, signal);
}

Outcome Process::Wait() {
  while (ReadSome()) {
  }
  int status = 0;
  if (pid_ > 0 && waitpid(std::exchange(pid_, -1), &status, 0) > 0) {
    outcome_.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }
  return outcome_;
}

}  // namespace fairshare
