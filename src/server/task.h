// The units of work that handlers hand to the loop, and of output that the loop hands back.
#pragma once

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "scheduler/scheduler.h"

namespace fairshare {

// A message that is ready to leave. Exactly one of the two methods is called, on any thread.
class Delivery {
 public:
  virtual ~Delivery() = default;
  virtual void Send() = 0;
  virtual void Fail(const absl::Status& status) = 0;
};

using Outbox = std::vector<std::shared_ptr<Delivery>>;

// The loop applies a whole batch of tasks, schedules, lets each task answer, and then sends them.
// So a heartbeat's reply has the grants that its own exits made room for.
class Task : public Delivery {
 public:
  virtual void Apply(Scheduler& /*scheduler*/) {}
  virtual void Answer(Scheduler& /*scheduler*/) {}
  // Appends what it has changed outside the core.
  virtual void Record(std::string& /*records*/) {}
};

// Turns the changes of a batch into messages that nobody has just asked for. Runs on the loop.
class Pusher {
 public:
  virtual ~Pusher() = default;
  // A core has been loaded, and is about to take its first step.
  virtual void Begin(const CoreView& /*state*/) {}
  virtual void Push(const CoreView& view, Outbox& outbox) = 0;
  // Appends what must be stored before those messages leave.
  virtual void Record(std::string& /*records*/) {}
  // The core is being dropped, with messages that never left. Every stream must start over.
  virtual void Drop(const absl::Status& status) = 0;
};

}  // namespace fairshare
