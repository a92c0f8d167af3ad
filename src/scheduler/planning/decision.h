// What planning makes of one request or hold. Deciding changes nothing: actions.h carries it out.
#pragma once

#include "scheduler/planning/forecast.h"
#include "scheduler/planning/victim_search.h"

namespace fairshare {

// Why nothing is held for a request.
enum class Refusal : uint8_t {
  kNone,
  kOff,        // Its queue has holds switched off.
  kNeedless,   // Nothing smaller waits, so the order alone serves it.
  kBehindOwn,  // Earlier work of its own goes first.
  kHasShare,   // `about` uses or holds its share already.
  kRepaying,   // It has had more than its due.
  kResting,    // Room has only lately been drained for it.
  kTooSoon,    // It has yet to wait for `hold_after`.
  kCapIsHeld,  // What is freed under its max or limit is kept for another.
  kNoNodes,    // All are held for others, or run work that has outlasted a hold.
  kTooMany,
};

struct Decision {
  enum Action : uint8_t {
    kNothing,
    kHold,     // Make a plain hold, or bring one up to date, by `outlook`.
    kPreempt,  // Give notice, or spare those that are no longer needed, by `preemption`.
    kDrop,
    kLapse,  // Drop it, and take the work that was in its way to be endless.
  };

  Action action = kNothing;
  Refusal why = Refusal::kNone;
  const Contender* about = nullptr;
  absl::Time look_again = absl::InfiniteFuture();  // When time alone may change it.

  Outlook outlook;
  int64_t running_under_cap = 0;  // If a max or limit is what it waits for.
  bool collects = false;          // As in Hold.
  Preemption preemption;
};

}  // namespace fairshare
