#include <unistd.h>

#include <atomic>
#include <iostream>
#include <set>
#include <thread>

#include "api/enum_names.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/follow.h"
#include "cli/lasting.h"
#include "cli/output_printer.h"
#include "cli/submission.h"
#include "scheduler/model/app.h"

namespace fairshare {

namespace {

// As a shell and timeout(1) have them.
constexpr int kTimedOut = 124;
constexpr int kBySignal = 128;

struct RunFlags {
  SubmissionFlags app;
  ServerFlags server;
};

void Say(absl::string_view text) {
  std::cerr << absl::StrCat("fairshare: ", Printable(text), "\n");
}

// Cancels the app at the first signal, and gives up waiting for that at the second.
class Interrupts {
 public:
  Interrupts(const Signals& signals, Client client, uint64_t app) {
    std::thread([signals, client = std::move(client), app, first = first_]() mutable {
      *first = signals.Wait();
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
    if (reason == v1::END_REASON_FAILED || reason == v1::END_REASON_CANCELLED) return;
    Say(absl::StrCat("index ", allocation.index(), " on ", allocation.node(),
                     " ended: ", ShortName(*v1::EndReason_descriptor(), reason),
                     allocation.has_notice() ? " " : "", allocation.notice().text(),
                     IsLoss(static_cast<EndReason>(reason)) ? "; it waits to run again" : ""));
  }
  int status() const { return status_; }

 private:
  std::set<uint64_t> told_;
  int status_ = 1;
};

absl::Status Run(const RunFlags& flags) {
  if (flags.app.arguments.empty())
    return WrongUsage("give the command after --, as in `fairshare run -- hostname`");
  const Signals signals = Signals::ThatEnd();
  std::signal(SIGPIPE, SIG_IGN);
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const v1::App submitted, flags.app.Submit(client));
  const Interrupts interrupts(signals, client, submitted.id());
  if (submitted.running() == 0 && !submitted.reason().empty())
    Say(absl::StrCat("app ", submitted.id(), " waits: ", submitted.reason()));

  const bool several = submitted.running() + submitted.pending() > 1;
  std::once_flag closed;
  OutputPrinter printer(client, {.follows = true, .names_indexes = several, .on_closed = [&] {
                                   std::call_once(closed, [] { kill(getpid(), SIGTERM); });
                                 }});
  Fates fates;
  const absl::StatusOr<v1::App> ended =
      FollowApp(client, submitted.id(), 0, [&](const v1::Allocation& allocation) {
        printer.Note(allocation);
        fates.Note(allocation);
      });
  const bool all_written = printer.Finish().all_written;
  RETURN_IF_ERROR(ended.status());
  if (HasSucceeded(*ended)) return all_written ? absl::OkStatus() : FailedQuietly();
  if (interrupts.first() != 0) return ExitQuietlyWith(kBySignal + interrupts.first());
  if (ended->state() == v1::APP_STATE_CANCELLED)
    return WrongState("app ", ended->id(), " was cancelled");
  if (several || ended->cancelled() > 0)
    Say(absl::StrCat("app ", ended->id(), ": ", TallyText(*ended)));
  return ExitQuietlyWith(fates.status());
}

}  // namespace

void AddRun(CliCommand& root) {
  const auto flags = std::make_shared<RunFlags>();
  CliCommand command = root.Add(
      "run",
      "Run the command that follows -- on the cluster, show its output and return its status",
      {"fairshare run -- hostname", "fairshare run --resources cpu=8,gpu=1 -- python train.py",
       "fairshare run --gang --count 2 --resources gpu=8 -- ./node.sh"});
  flags->app.AddTo(command);
  command.Option("--output", "FILE", flags->app.output_file,
                 "Append its output here instead, with %a for the app's id, %i for the index and "
                 "%t for the attempt");
  flags->server.AddTo(command);
  command.Run([flags] { return Run(*flags); });
}

}  // namespace fairshare
