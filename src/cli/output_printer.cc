#include "cli/output_printer.h"

#include <poll.h>
#include <unistd.h>

#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/text.h"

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
  known->second |= allocation.state() == v1::ALLOCATION_STATE_ENDED;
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

bool OutputPrinter::HasEnded(uint64_t allocation) {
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
  Stream out{STDOUT_FILENO};
  Stream err{STDERR_FILENO};
  for (bool last = false; !last;) {
    request.set_stdout_offset(out.offset);
    request.set_stderr_offset(err.offset);
    const bool had_ended = HasEnded(allocation.id());
    const auto response = client.Call<v1::ReadLogsResponse>(request);
    if (absl::IsUnavailable(response.status()) && style_.follows && !had_ended) continue;
    RETURN_IF_ERROR(response.status());
    const v1::Logs& logs = response->logs();
    // A node that was given up for lost may still be running it.
    last = !logs.more() && (logs.done() || had_ended || !style_.follows);
    Print(logs.standard_output(), last, allocation.index(), out);
    Print(logs.standard_error(), last, allocation.index(), err);
  }
  return absl::OkStatus();
}

void OutputPrinter::Print(const v1::LogPiece& piece, bool last, int64_t index, Stream& stream) {
  const int64_t dropped = piece.offset() - stream.offset;
  stream.offset = piece.offset() + std::ssize(piece.data());
  std::string text = piece.data();
  if (style_.names_indexes) {
    std::vector<std::string> lines =
        absl::StrSplit(std::exchange(stream.unfinished_line, {}) + std::exchange(text, {}), '\n');
    if (lines.back().empty() || (!last && lines.back().size() < kLongestLine)) {
      stream.unfinished_line = std::move(lines.back());
      lines.pop_back();
    }
    for (const std::string& line : lines) absl::StrAppend(&text, index, ": ", line, "\n");
  }
  if (style_.escapes && isatty(stream.descriptor) != 0) text = WithCarets(text);
  const std::lock_guard lock(printing_);
  if (dropped > 0)
    std::cerr << absl::StrCat("fairshare: the node has dropped ", dropped,
                              " bytes of older output\n");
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
