#include "web/core_reader.h"

#include <condition_variable>
#include <ctime>

#include "base/status.h"

namespace fairshare {
namespace {

constexpr std::chrono::seconds kLongestSliceWait{10};

absl::Status LoopIsStuck() {
  return absl::UnavailableError("the daemon's scheduler or its disk has not answered for 10s");
}

absl::Duration ThreadTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return absl::DurationFromTimespec(time);
}

class SliceTask final : public Task {
 public:
  enum class Stage : uint8_t { kQueued, kRead, kStored };

  explicit SliceTask(absl::FunctionRef<absl::StatusOr<bool>(Slice&)> step) : step_(step) {}

  void Answer(Scheduler& scheduler) override {
    Reach(Stage::kRead, [&] {
      const absl::Duration start = ThreadTime();
      Slice slice(scheduler);
      done_ = step_(slice);
      cost_ = ThreadTime() - start;
    });
  }
  void Send() override {
    Reach(Stage::kStored, [] {});
  }
  void Fail(const absl::Status& status) override {
    Reach(Stage::kStored, [&] { done_ = status; });
  }

  // After a timeout the step is never run, as what it refers to is gone.
  absl::StatusOr<bool> Await(Stage stage) {
    std::unique_lock lock(mutex_);
    abandoned_ = !changed_.wait_for(lock, kLongestSliceWait, [&] { return stage_ >= stage; });
    return abandoned_ ? LoopIsStuck() : done_;
  }
  absl::Duration cost() const { return cost_; }

 private:
  void Reach(Stage stage, absl::FunctionRef<void()> action) {
    std::unique_lock lock(mutex_);
    if (abandoned_) return;
    action();
    stage_ = stage;
    lock.unlock();
    changed_.notify_one();
  }

  absl::FunctionRef<absl::StatusOr<bool>(Slice&)> step_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Stage stage_ = Stage::kQueued;
  bool abandoned_ = false;
  absl::StatusOr<bool> done_;
  absl::Duration cost_;
};

}  // namespace

void Slice::FreshenShares() {
  constexpr size_t kFewQueues = 1024;
  if (view().tree.queues().size() <= kFewQueues) scheduler_.WorkOnShares();
}

absl::Status Reading::InSlices(absl::FunctionRef<absl::StatusOr<bool>(Slice&)> step) {
  while (true) {
    const auto task = std::make_shared<SliceTask>(step);
    std::unique_lock turn(reader_.turn_, kLongestSliceWait);
    if (!turn) return LoopIsStuck();
    reader_.inbox_.Post(Lane::kClients, task);
    ASSIGN_OR_RETURN(const bool done, task->Await(SliceTask::Stage::kRead));
    turn.unlock();
    cost_ += task->cost();
    // Batches are stored in order, so the last stands for all.
    if (done) return task->Await(SliceTask::Stage::kStored).status();
  }
}

absl::Status Reading::Once(absl::FunctionRef<absl::Status(Slice&)> step) {
  return InSlices([&](Slice& slice) -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(step(slice));
    return true;
  });
}

}  // namespace fairshare
