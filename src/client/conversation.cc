#include "client/conversation.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <future>

#include "absl/time/clock.h"
#include "agent/supervisor/protocol.h"
#include "base/files.h"
#include "base/status.h"

namespace fairshare {

namespace {

constexpr size_t kMostKeptInput = size_t{64} << 20;
constexpr size_t kInputPiece = size_t{64} << 10;
constexpr absl::Duration kBetweenLooksAtTerminal = absl::Milliseconds(50);

struct OwnTerminal {
  std::mutex mutex;
  std::optional<termios> before;
};

OwnTerminal& TheTerminal() {
  static OwnTerminal terminal;
  return terminal;
}

void MakeTerminalRaw() {
  const std::lock_guard lock(TheTerminal().mutex);
  termios modes{};
  if (TheTerminal().before || tcgetattr(STDIN_FILENO, &modes) != 0) return;
  TheTerminal().before = modes;
  cfmakeraw(&modes);
  tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
}

// Returns whether it has changed.
bool ReadWindowSize(v1::WindowSize& size) {
  winsize now{};
  if (ioctl(STDIN_FILENO, TIOCGWINSZ, &now) != 0 ||
      (now.ws_row == size.rows() && now.ws_col == size.columns()))
    return false;
  size.set_rows(now.ws_row);
  size.set_columns(now.ws_col);
  return true;
}

// One tunnel of a conversation.
class Exchange {
 public:
  Exchange(Client& client, v1::Opening& opening, const Conversation& how)
      : opening_(opening), how_(how), relay_(client.OpenTunnel(opening)) {}

  absl::StatusOr<int> Run() {
    while (!status_ || !relay_.has_written_all()) {
      ASSIGN_OR_RETURN(const int input, Speak());
      ASSIGN_OR_RETURN(const std::vector<v1::Frame> frames,
                       relay_.Step(input, kBetweenLooksAtTerminal));
      for (const v1::Frame& frame : frames) RETURN_IF_ERROR(Hear(frame));
      // Nobody reads the output any more.
      if (relay_.is_blocked()) return kBySignal + SIGPIPE;
    }
    return *status_;
  }

 private:
  static constexpr int kBySignal = 128;

  absl::Status Hear(const v1::Frame& frame) {
    if (!frame.refusal().empty()) return WrongState(frame.refusal());
    if (frame.has_exit_status()) status_ = frame.exit_status();
    if (std::exchange(is_open_, true)) return absl::OkStatus();
    relay_.Connect({.sink = STDOUT_FILENO, .error_sink = STDERR_FILENO}, frame.taken());
    if (how_.input == nullptr) relay_.EndSources();
    if (how_.is_terminal && how_.input != nullptr) how_.input->StartOverAt(frame.taken());
    if (how_.is_terminal) MakeTerminalRaw();
    return absl::OkStatus();
  }

  absl::StatusOr<int> Speak() {
    if (!is_open_ || status_) return -1;
    v1::Frame frame;
    frame.set_signal(how_.next_signal());
    if (how_.is_terminal && ReadWindowSize(*opening_.mutable_size()))
      *frame.mutable_size() = opening_.size();
    if (frame.ByteSizeLong() > 0) relay_.Send(frame);
    return how_.input == nullptr ? -1 : how_.input->Feed(relay_);
  }

  v1::Opening& opening_;
  const Conversation& how_;
  Relay relay_;
  bool is_open_ = false;
  std::optional<int> status_;
};

}  // namespace

void KeptInput::StartOverAt(int64_t position) {
  kept_.clear();
  start_ = position;
}

absl::StatusOr<int> KeptInput::Feed(Relay& relay) {
  if (relay.sent() < start_)
    return absl::DataLossError(
        "the command needs its input again, and more than 64 MiB of that has been read");
  while (relay.has_room() && !relay.has_sent_end()) {
    if (const absl::string_view unsent =
            absl::ClippedSubstr(kept_, relay.sent() - start_, kInputPiece);
        !unsent.empty()) {
      relay.SendData(unsent);
      continue;
    }
    if (has_ended_) relay.EndSources();
    // In the background, reading the terminal would stop this process.
    if (has_ended_ || (isatty(STDIN_FILENO) != 0 && tcgetpgrp(STDIN_FILENO) > 0 &&
                       tcgetpgrp(STDIN_FILENO) != getpgrp()))
      return -1;
    if (pollfd ready{STDIN_FILENO, POLLIN}; poll(&ready, 1, 0) <= 0) return STDIN_FILENO;
    if (kept_.size() > kMostKeptInput) {
      kept_.erase(0, kMostKeptInput / 2);
      start_ += kMostKeptInput / 2;
    }
    std::string piece(kInputPiece, '\0');
    const ssize_t size = read(STDIN_FILENO, piece.data(), piece.size());
    has_ended_ = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
    kept_.append(piece, 0, std::max<ssize_t>(size, 0));
  }
  return -1;
}

void RestoreTerminal() {
  const std::lock_guard lock(TheTerminal().mutex);
  if (const std::optional<termios> before = std::exchange(TheTerminal().before, std::nullopt))
    tcsetattr(STDIN_FILENO, TCSADRAIN, &*before);
}

absl::StatusOr<int> Converse(Client client, v1::Opening opening, const Conversation& how) {
  while (true) {
    if (how.is_terminal) ReadWindowSize(*opening.mutable_size());
    absl::StatusOr<int> outcome = Exchange(client, opening, how).Run();
    if (how.is_terminal) RestoreTerminal();
    const absl::Status& status = outcome.status();
    if (!absl::IsUnavailable(status) && !absl::IsCancelled(status) && !absl::IsOutOfRange(status) &&
        !IsTooBusy(status))
      return outcome;
    if (how.next_signal() != 0) return outcome;
    absl::SleepFor(absl::Milliseconds(200));
    // A plain call finds a daemon that answers.
    client.Kinds().IgnoreError();
  }
}

absl::StatusOr<int> ConverseWithAll(const Signals& signals, const Client& client,
                                    const std::vector<v1::Opening>& openings, bool reads_input,
                                    bool all_or_none) {
  std::signal(SIGPIPE, SIG_IGN);
  const auto pending = std::make_shared<std::vector<std::atomic<int>>>(openings.size());
  const bool is_in_that_app = Variable("FAIRSHARE_APP_ID") == absl::StrCat(openings[0].app_id());
  std::thread([signals, pending, is_in_that_app] {
    while (true) {
      const siginfo_t signal = signals.WaitInDetail();
      if (is_in_that_app && signal.si_code == SI_QUEUE &&
          signal.si_value.sival_int == supervisor::kStepsHaveItToo)
        continue;
      std::ranges::for_each(*pending, [&](std::atomic<int>& next) { next = signal.si_signo; });
    }
  }).detach();
  KeptInput input;
  std::atomic<int> first_failure = 0;
  std::vector<std::future<absl::StatusOr<int>>> outcomes;
  outcomes.reserve(openings.size());
  for (size_t member = 0; member < openings.size(); ++member) {
    outcomes.push_back(std::async(std::launch::async, [&, member] {
      absl::StatusOr<int> outcome = Converse(
          client, openings[member],
          {member == 0 && reads_input ? &input : nullptr, openings[member].exec().terminal(),
           [&] { return (*pending)[member].exchange(0); }});
      if (int none = 0; (!outcome.ok() || (all_or_none && *outcome != 0)) &&
                        first_failure.compare_exchange_strong(none, outcome.value_or(1)))
        std::ranges::for_each(*pending, [](std::atomic<int>& next) { next = SIGKILL; });
      return outcome;
    }));
  }
  absl::Status status;
  int worst = 0;
  for (auto& future : outcomes) {
    const absl::StatusOr<int> outcome = future.get();
    status.Update(outcome.status());
    worst = std::max(worst, outcome.value_or(0));
  }
  RETURN_IF_ERROR(status);
  return first_failure != 0 ? first_failure.load() : worst;
}

absl::Status SendSignal(const Client& client, const v1::Allocation& allocation,
                        const v1::Signal& signal) {
  v1::Opening opening;
  opening.set_app_id(allocation.app_id());
  opening.set_allocation_id(allocation.id());
  *opening.mutable_signal() = signal;
  v1::Frame answer;
  RETURN_IF_ERROR(Client(client).OpenTunnel(opening)->Read(answer));
  return answer.refusal().empty() ? absl::OkStatus() : WrongState(answer.refusal());
}

}  // namespace fairshare
