// Copies the output of allocations to this process's own two streams.
#pragma once

#include <deque>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>

#include "api/client.h"

namespace fairshare {

struct OutputStyle {
  bool follows = false;
  bool names_indexes = false;       // Before each line.
  bool escapes = false;             // Control characters, on a terminal.
  std::function<void()> on_closed;  // Nobody reads this process's output any more.
};

class OutputPrinter {
 public:
  OutputPrinter(Client client, OutputStyle style)
      : client_(std::move(client)), style_(std::move(style)) {}

  // Starts on the allocation the first time that it is noted. Unless it follows, one is read at a
  // time.
  void Note(const v1::Allocation& allocation);
  struct Outcome {
    bool all_read = true;
    bool all_written = true;
  };
  Outcome Finish();

 private:
  struct Stream {
    int descriptor;
    int64_t offset = 0;
    std::string unfinished_line;
  };

  void Work();
  absl::Status Copy(Client& client, const v1::Allocation& allocation);
  bool HasEnded(uint64_t allocation);
  void Write(int descriptor, absl::string_view text);
  void Print(const v1::LogPiece& piece, bool last, int64_t index, Stream& stream);

  const Client client_;
  const OutputStyle style_;
  std::mutex printing_;
  std::mutex mutex_;
  std::map<uint64_t, bool> ended_;  // By allocation.
  std::deque<v1::Allocation> waiting_;
  int workers_ = 0;
  Outcome outcome_;
  std::list<std::future<void>> work_;
};

}  // namespace fairshare
