#include "cli/output_printer.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/text.h"
#include "cli/times.h"

namespace fairshare {

namespace {

constexpr int kMostFollowed = 128;
constexpr size_t kLongestLine = 1 << 16;

std::string WithCarets(absl::string_view text) {
  std::string shown;
  for (size_t i = 0; i < text.size(); ++i) {
    const char byte = text[i];
    // UTF-8 has a second set of controls, which terminals obey too.
    if (byte == '\xC2' && i + 1 < text.size() && (text[i + 1] & 0xE0) == 0x80) {
      shown += '?';
      ++i;
    } else if (absl::ascii_iscntrl(byte) && byte != '\n' && byte != '\t' && byte != '\r') {
      shown += {'^', static_cast<char>(byte ^ 0x40)};
    } else {
      shown += byte;
    }
  }
  return shown;
}

}  // namespace

void OutputPrinter::Note(const v1::Allocation& allocation) {
  const std::lock_guard lock(mutex_);
  const auto [known, is_new] = ended_.try_emplace(allocation.id());
  if (allocation.state() == v1::ALLOCATION_STATE_ENDED) known->second = allocation.end_reason();
  if (!is_new) return;
  waiting_.push_back(allocation);
  if (workers_ == (style_.follows ? kMostFollowed : 1)) return;
  ++workers_;
  work_.remove_if([](const std::future<void>& work) {
    return work.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  });
  work_.push_back(std::async(std::launch::async, [this] { Work(); }));
}

OutputPrinter::Outcome OutputPrinter::Finish() {
  work_.clear();
  return outcome_;
}

v1::EndReason OutputPrinter::EndOf(uint64_t allocation) {
  const std::lock_guard lock(mutex_);
  return ended_[allocation];
}

void OutputPrinter::Work() {
  Client client = client_;
  std::unique_lock lock(mutex_);
  while (!waiting_.empty()) {
    const v1::Allocation allocation = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    const absl::Status status = Copy(client, allocation);
    lock.lock();
    if (status.ok()) continue;
    outcome_.all_read = false;
    std::cerr << absl::StrCat("fairshare: no output for index ", allocation.index(), ": ",
                              Printable(status.message()), "\n");
    if (absl::IsPermissionDenied(status)) waiting_.clear();
  }
  --workers_;
}

absl::Status OutputPrinter::Copy(Client& client, const v1::Allocation& allocation) {
  v1::ReadLogsRequest request;
  request.set_app_id(allocation.app_id());
  request.set_allocation_id(allocation.id());
  request.set_wait(style_.follows);
  request.set_tail_lines(style_.tail_lines);
  request.set_stamps(style_.timestamps);
  Streams streams = {{{STDOUT_FILENO}, {STDERR_FILENO}}};
  for (bool last = false; !last;) {
    request.set_stdout_offset(streams[0].offset);
    request.set_stderr_offset(streams[1].offset);
    const bool had_ended = EndOf(allocation.id()) != v1::END_REASON_UNSPECIFIED;
    const auto response = client.Call<v1::ReadLogsResponse>(request);
    const bool is_away = absl::IsUnavailable(response.status());
    // If it is the daemon that is away, FollowApp says so.
    if (response.ok() || (is_away && style_.follows && !had_ended && client.Kinds().ok()))
      NoteSilence(allocation.node(), is_away);
    if (is_away && style_.follows && !had_ended) continue;
    if (is_away || absl::IsNotFound(response.status())) {
      if (EndOf(allocation.id()) == v1::END_REASON_NOT_STARTED ||
          CopyLocalFile(allocation, streams[0]))
        break;
    }
    RETURN_IF_ERROR(response.status());
    v1::Logs logs = response->logs();
    if (request.tail_lines() > 0) {
      streams[0].offset = logs.standard_output().offset();
      streams[1].offset = logs.standard_error().offset();
      request.clear_tail_lines();
    }
    if (!logs.file().empty() && !style_.shows_own_file) {
      logs.mutable_standard_output()->clear_data();
      logs.mutable_standard_output()->set_offset(streams[0].offset = limits::kTotalUnits);
    } else if (logs.file_is_gone()) {
      return NotFound("it was written to ", logs.file(), ", which has been moved or deleted since");
    }
    // A node that was given up for lost may still be running it.
    last = !logs.more() && (logs.done() || had_ended || !style_.follows);
    Print(logs, last, allocation.index(), streams);
  }
  return absl::OkStatus();
}

void OutputPrinter::NoteSilence(const std::string& node, bool is_silent) {
  const std::lock_guard lock(printing_);
  if (is_silent ? !silent_nodes_.insert(node).second : silent_nodes_.erase(node) == 0) return;
  std::cerr << absl::StrCat(
      "fairshare: node ", Printable(node),
      is_silent ? " is unreachable; waiting for it, as its work may go on\n" : " answers again\n");
}

bool OutputPrinter::CopyLocalFile(const v1::Allocation& allocation, Stream& stream) {
  if (!style_.local_files || (stream.offset > 0 && allocation.attempt() > 1)) return false;
  for (const std::string& path : style_.local_files(allocation)) {
    const FileHandle file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
    if (file.get() < 0) continue;
    std::string data(limits::kLogPieceBytes, '\0');
    for (ssize_t size = 1; size > 0; stream.offset += size) {
      size = std::max<ssize_t>(0, pread(file.get(), data.data(), data.size(), stream.offset));
      Print(absl::string_view(data).substr(0, size), size == 0, allocation.index(), stream);
    }
    return true;
  }
  return false;
}

void OutputPrinter::Print(const v1::Logs& logs, bool last, int64_t index, Streams& streams) {
  const std::array pieces = {&logs.standard_output(), &logs.standard_error()};
  std::array<absl::string_view, 2> left;
  for (const size_t i : {0, 1}) {
    if (const int64_t dropped = pieces[i]->offset() - streams[i].offset; dropped > 0)
      std::cerr << absl::StrCat("fairshare: the node has dropped ", dropped,
                                " bytes of older output\n");
    streams[i].offset = pieces[i]->offset() + std::ssize(pieces[i]->data());
    left[i] = pieces[i]->data();
    streams[i].printed = pieces[i]->offset();
    if (!logs.stamps().empty()) streams[i].stamps.clear();
    for (const v1::LogStamp& stamp : logs.stamps())
      streams[i].stamps.emplace(i == 0 ? stamp.stdout_offset() : stamp.stderr_offset(),
                                stamp.time());
  }
  for (int turn = 0; turn < logs.turns_size(); ++turn) {
    const absl::string_view part = left[turn % 2].substr(0, logs.turns(turn));
    Print(part, /*last=*/false, index, streams[turn % 2]);
    left[turn % 2].remove_prefix(part.size());
  }
  for (const size_t i : {0, 1}) Print(left[i], last, index, streams[i]);
}

// A line waits until it is whole, so that those of two indexes do not mix. One that is being
// redrawn never is.
std::string OutputPrinter::WithPrefixes(absl::string_view data, bool last, int64_t index,
                                        Stream& stream) const {
  std::string text;
  std::string& line = stream.unfinished_line;
  const auto flush = [&](char end) {
    if (!stream.stamps.empty()) {
      const auto stamp = stream.stamps.lower_bound(stream.printed);
      absl::StrAppend(
          &text, TimeText((stamp == stream.stamps.end() ? std::prev(stamp) : stamp)->second), " ");
    }
    absl::StrAppend(&text, style_.names_indexes ? absl::StrCat(index, ": ") : "",
                    std::exchange(line, {}), std::string(1, end));
  };
  for (size_t i = 0; i < data.size(); ++i) {
    ++stream.printed;
    if (data[i] == '\n') {
      flush('\n');
      stream.redraws = false;
    } else if (data[i] == '\r' && data.substr(i + 1, 1) != "\n") {
      if (!line.empty()) flush('\r');
      stream.redraws = true;
    } else {
      line += data[i];
    }
  }
  if (!line.empty() && (last || stream.redraws || line.size() >= kLongestLine))
    flush(stream.redraws && !last ? '\r' : '\n');
  return text;
}

void OutputPrinter::Print(absl::string_view data, bool last, int64_t index, Stream& stream) {
  std::string text = style_.names_indexes || style_.timestamps
                         ? WithPrefixes(data, last, index, stream)
                         : std::string(data);
  if (style_.escapes && isatty(stream.descriptor) != 0) text = WithCarets(text);
  const std::lock_guard lock(printing_);
  Write(stream.descriptor, text);
}

void OutputPrinter::Write(int descriptor, absl::string_view text) {
  while (!text.empty()) {
    pollfd ready{descriptor, POLLOUT};
    poll(&ready, 1, -1);
    const ssize_t written = write(descriptor, text.data(), text.size());
    text.remove_prefix(std::max<ssize_t>(written, 0));
    if (written >= 0 || errno == EAGAIN || errno == EINTR) continue;
    if (errno == EPIPE && style_.on_closed) {
      style_.on_closed();
    } else if (std::exchange(outcome_.all_written, false)) {
      std::cerr << absl::StrCat("fairshare: ", FileError("write", "the output").message(), "\n");
    }
    return;
  }
}

}  // namespace fairshare
