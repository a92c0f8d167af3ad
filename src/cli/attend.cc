#include "cli/attend.h"

#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <iostream>
#include <set>
#include <thread>

#include "absl/strings/strip.h"
#include "api/enum_names.h"
#include "base/text.h"
#include "cli/output_printer.h"
#include "client/conversation.h"
#include "client/follow.h"
#include "scheduler/model/app.h"

namespace fairshare {
namespace {

// As a shell and timeout(1) have them.
constexpr int kTimedOut = 124;
constexpr int kBySignal = 128;

void Say(absl::string_view text) {
  RestoreTerminal();
  std::cerr << absl::StrCat("fairshare: ", Printable(text), "\n");
}

// Cancels the app at the first signal, and gives up waiting for that at the second.
class Interrupts {
 public:
  Interrupts(const Signals& signals, Client client, uint64_t app) {
    std::thread([signals, client = std::move(client), app, first = first_]() mutable {
      *first = signals.Wait();
      if (*first == SIGHUP) {
        Say(absl::StrCat("app ", app, " goes on; `fairshare attach ", app, "` returns to it"));
        // Time for the end of its input to get there.
        absl::SleepFor(absl::Milliseconds(200));
        _exit(kBySignal + SIGHUP);
      }
      Say(absl::StrCat("cancelling app ", app, "; interrupt again to leave before it has stopped"));
      v1::CancelAppRequest request;
      request.set_app_id(app);
      if (const absl::Status status = client.Call<v1::CancelAppResponse>(request).status();
          !status.ok()) {
        Say(absl::StrCat("it may still be running: ", status.message()));
        _exit(kBySignal + *first);
      }
      _exit(kBySignal + signals.Wait());
    }).detach();
  }

  // 0 if there was none.
  int first() const { return *first_; }

 private:
  std::shared_ptr<std::atomic<int>> first_ = std::make_shared<std::atomic<int>>(0);
};

// Says what befalls allocations, and keeps the status of the last that failed.
class Fates {
 public:
  void Note(const v1::Allocation& allocation) {
    const v1::EndReason reason = allocation.end_reason();
    if (allocation.state() != v1::ALLOCATION_STATE_ENDED || reason == v1::END_REASON_COMPLETED ||
        !told_.insert(allocation.id()).second)
      return;
    if (reason == v1::END_REASON_FAILED)
      status_ = allocation.exit_code() % 256 != 0 ? allocation.exit_code() : 1;
    if (reason == v1::END_REASON_TIME_LIMIT) status_ = kTimedOut;
    if (reason == v1::END_REASON_FAILED && allocation.signal() != 0 &&
        allocation.signal() != SIGINT && allocation.signal() != SIGPIPE)
      Say(absl::StrCat("index ", allocation.index(), " on ", allocation.node(), " ",
                       allocation.cause()));
    if (reason == v1::END_REASON_FAILED || reason == v1::END_REASON_CANCELLED ||
        reason == v1::END_REASON_RELEASED)
      return;
    Say(absl::StrCat("index ", allocation.index(), " on ", allocation.node(),
                     " ended: ", ShortName(*v1::EndReason_descriptor(), reason),
                     allocation.has_notice() ? " " : "", allocation.notice().text(),
                     allocation.given_up() ? "; it may not run again" : "",
                     IsLoss(static_cast<EndReason>(reason)) && !allocation.given_up()
                         ? "; it waits to run again"
                         : ""));
  }
  int status() const { return status_; }

 private:
  std::set<uint64_t> told_;
  int status_ = 1;
};

// Gives this process's input, or its terminal, to each attempt in turn.
class InputJoiner {
 public:
  InputJoiner(Client client, v1::Input input) : client_(std::move(client)), input_(input) {}
  InputJoiner(const InputJoiner&) = delete;
  InputJoiner& operator=(const InputJoiner&) = delete;
  ~InputJoiner() { Finish(); }

  void Note(const v1::Allocation& allocation, bool is_first_member) {
    if (input_ == v1::INPUT_UNSPECIFIED || !is_first_member || allocation.id() <= joined_ ||
        allocation.state() == v1::ALLOCATION_STATE_ENDED)
      return;
    Finish();
    v1::Opening opening;
    opening.set_app_id(allocation.app_id());
    opening.set_allocation_id(joined_ = allocation.id());
    opening.set_join(true);
    thread_ = std::jthread([this, opening](const std::stop_token& stop) {
      const absl::Status status = Converse(client_, opening,
                                           {&kept_, input_ == v1::INPUT_TERMINAL,
                                            [&] { return stop.stop_requested() ? SIGKILL : 0; }})
                                      .status();
      if (!absl::IsDataLoss(status)) return;
      Say(status.message());
      kill(getpid(), SIGTERM);
    });
  }

  void Finish() { thread_ = {}; }

 private:
  const Client client_;
  const v1::Input input_;
  KeptInput kept_;
  uint64_t joined_ = 0;
  std::jthread thread_;
};

// A reader such as `head` closes one stream. An ssh connection with no terminal takes both with it.
bool HasLostConnection() {
  pollfd errors{STDERR_FILENO, 0};
  return !StreamsAreOne() && poll(&errors, 1, 0) > 0;
}

}  // namespace

bool StreamsAreOne() {
  struct stat out{};
  struct stat err{};
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
         out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

bool HasInput() {
  struct stat input{};
  struct stat nothing{};
  return fstat(STDIN_FILENO, &input) == 0 && stat("/dev/null", &nothing) == 0 &&
         (!S_ISCHR(input.st_mode) || input.st_rdev != nothing.st_rdev);
}

absl::Status Attend(const Signals& signals, Client& client, const v1::App& app, bool shows_own_file,
                    v1::Input input) {
  std::signal(SIGPIPE, SIG_IGN);
  const Interrupts interrupts(signals, client, app.id());
  if (app.running() == 0 && !app.has_ended() && !app.reason().empty())
    Say(absl::StrCat("app ", app.id(), " waits: ", app.reason()));

  const bool several = HasSeveral(app);
  std::once_flag closed;
  OutputPrinter printer(client, {.follows = true,
                                 .names_indexes = several,
                                 .shows_own_file = shows_own_file,
                                 .on_closed = [&] {
                                   std::call_once(closed, [] {
                                     kill(getpid(), HasLostConnection() ? SIGHUP : SIGTERM);
                                   });
                                 }});
  Fates fates;
  InputJoiner joiner(client, input);
  const absl::StatusOr<v1::App> ended =
      FollowApp(client, app.id(), 0, [&](const v1::Allocation& allocation) {
        joiner.Note(allocation, app.gang_size() == 0 || allocation.index() % app.gang_size() == 0);
        printer.Note(allocation);
        fates.Note(allocation);
      });
  joiner.Finish();
  const bool all_written = printer.Finish().all_written;
  RETURN_IF_ERROR(ended.status());
  if (HasSucceeded(*ended)) return all_written ? absl::OkStatus() : FailedQuietly();
  if (interrupts.first() != 0) return ExitQuietlyWith(kBySignal + interrupts.first());
  if (ended->state() == v1::APP_STATE_CANCELLED)
    return WrongState("app ", ended->id(), absl::StripPrefix(ended->reason(), "it"));
  if (several || ended->cancelled() > 0)
    Say(absl::StrCat("app ", ended->id(), ": ", TallyText(*ended)));
  return ExitQuietlyWith(fates.status());
}

}  // namespace fairshare
