// Turns the core's changes into records. Call on the thread that owns the core.
#pragma once

#include <string>

#include "scheduler/inspect/core_view.h"

namespace fairshare {

class Recorder {
 public:
  // Appends to `records`, and nothing if no fact has changed. Call once before each ClearChanges.
  void Record(const CoreView& view, std::string& records);

 private:
  // Forgetting is not worth a commit of its own, so its deletes wait for the next.
  std::string deletes_;
  int recorded_kinds_ = 0;
};

}  // namespace fairshare
