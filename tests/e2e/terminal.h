// A program at a real pseudo-terminal.
#pragma once

#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "gtest/gtest.h"

namespace fairshare {

class Terminal {
 public:
  explicit Terminal(const std::vector<std::string>& arguments) {
    std::vector<char*> pointers(arguments.size() + 1);
    std::ranges::transform(arguments, pointers.begin(),
                           [](const std::string& word) { return const_cast<char*>(word.c_str()); });
    winsize size{24, 80};
    child_ = forkpty(&master_, nullptr, nullptr, &size);
    if (child_ == 0) _exit(execvp(pointers[0], pointers.data()));
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() {
    if (child_ > 0) kill(child_, SIGKILL);
    Wait();
    close(master_);
  }

  void Type(const std::string& keys) const {
    std::ignore = write(master_, keys.data(), keys.size());
  }

  void Resize(uint16_t rows, uint16_t columns) const {
    const winsize size{rows, columns};
    ioctl(master_, TIOCSWINSZ, &size);
  }

  // Reads on until the text has been shown, and forgets all up to there.
  testing::AssertionResult Shows(const std::string& text) {
    std::array<char, 4096> piece{};
    for (pollfd ready{master_, POLLIN}; shown_.find(text) == std::string::npos;) {
      const ssize_t size =
          poll(&ready, 1, 30'000) > 0 ? read(master_, piece.data(), piece.size()) : 0;
      if (size <= 0) return testing::AssertionFailure() << "it showed only: " << shown_;
      shown_.append(piece.data(), size);
    }
    shown_.erase(0, shown_.find(text) + text.size());
    return testing::AssertionSuccess();
  }

  bool Echoes() const {
    termios modes{};
    return tcgetattr(master_, &modes) == 0 && (modes.c_lflag & ECHO) != 0;
  }

  int Wait() {
    int status = 0;
    if (child_ > 0) waitpid(std::exchange(child_, 0), &status, 0);
    return WEXITSTATUS(status);
  }

 private:
  pid_t child_ = 0;
  int master_ = -1;
  std::string shown_;
};

}  // namespace fairshare
