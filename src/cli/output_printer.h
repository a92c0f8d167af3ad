// Copies the output of allocations to this process's own two streams.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <future>
#include <list>
#include <map>
#include <mutex>
#include <set>

#include "api/client.h"

namespace fairshare {

struct OutputStyle {
  bool follows = false;
  bool names_indexes = false;  // Before each line.
  bool escapes = false;        // Control characters, on a terminal.
  bool shows_own_file = true;  // What the command has written to a file of the user's.
  int tail_lines = 0;          // 0 for all.
  bool timestamps = false;
  // Where that file may be on this machine, for when the node cannot give it.
  std::function<std::vector<std::string>(const v1::Allocation&)> local_files;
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
    bool redraws = false;  // Its line began with a carriage return, as a progress bar's does.
    std::map<int64_t, double> stamps;  // By the offset before which all was written by then.
    int64_t printed = 0;
  };
  using Streams = std::array<Stream, 2>;

  void Work();
  absl::Status Copy(Client& client, const v1::Allocation& allocation);
  bool CopyLocalFile(const v1::Allocation& allocation, Stream& stream);
  v1::EndReason EndOf(uint64_t allocation);
  void NoteSilence(const std::string& node, bool is_silent);
  void Write(int descriptor, absl::string_view text);
  void Print(const v1::Logs& logs, bool last, int64_t index, Streams& streams);
  void Print(absl::string_view data, bool last, int64_t index, Stream& stream);
  std::string WithPrefixes(absl::string_view data, bool last, int64_t index, Stream& stream) const;

  const Client client_;
  const OutputStyle style_;
  std::mutex printing_;
  std::mutex mutex_;
  std::map<uint64_t, v1::EndReason> ended_;  // By allocation. Unspecified until it has.
  std::set<std::string> silent_nodes_;
  std::deque<v1::Allocation> waiting_;
  int workers_ = 0;
  Outcome outcome_;
  std::list<std::future<void>> work_;
};

}  // namespace fairshare
