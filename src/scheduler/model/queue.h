// Those who share the cluster: queues, and the users of a leaf.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "scheduler/model/specs.h"
#include "scheduler/model/totals.h"
#include "scheduler/model/waiting.h"

namespace fairshare {

struct Hold;

struct PastUsage {
  double share = 0;
  absl::Time at = absl::UnixEpoch();
};

enum class QueueOrigin : uint8_t {
  kFile,
  kCreated,   // By routing. It goes with its last app.
  kDraining,  // It was in the file. It takes no new apps, and goes with its last.
};

// What a contender has been due and has not had. It outlasts the contender's work.
struct Lag {
  Contender* of = nullptr;  // Null while that is idle or away.
  // All are in lane units times seconds.
  RealQuantities owed{};  // By its siblings. Negative if it owes them.
  // Since the core started.
  RealQuantities delivered{};
  RealQuantities due{};
  // In lane units: the most that it has lately contended with. It fades.
  RealQuantities peak_share{};
};

// One who competes with its siblings: a queue, or one user's apps in a leaf.
struct Contender {
  bool is_user() const { return user != nullptr; }

  Queue* parent = nullptr;
  Queue* queue = nullptr;  // Itself, or a user's leaf.
  bool has_apps = true;    // Otherwise queues or users are below it.
  bool promoted = false;   // It stands for the promoted apps of its leaf, and not for one user.
  // Its max has let go, so waiting work below may fit on any node, whatever its groups say.
  bool reopened = false;
  // Those that a queue's `min` and `max` name. A min names only kinds that the cluster has.
  KindSet min_kinds;
  KindSet max_kinds;
  uint64_t age = 0;  // Parents are older than their children.
  absl::InlinedVector<std::unique_ptr<Part>, 2> parts;
  std::array<uint64_t, 2> searched{};  // Scratch space of the search, by tier.
  bool has_history = false;            // Its parent has a half-life.
  double effective_weight = 1;         // Its weight, lowered by history.
  Totals totals;
  // 1 / fair share, or 0 where it has none. Keys multiply by it.
  RealQuantities inverse_share{};
  // What it has had since lags were last settled, less what its present usage would have given.
  RealQuantities unsettled{};

  // Written by the Ledger.
  std::vector<Hold*> holds;  // All below it.
  Quantities held;
  Quantities preempting;  // The part of that which is being preempted for.
  Quantities leaving;     // The part of its usage that is being freed.
  Lag* lag = nullptr;     // Never null while it has parts.
  int64_t apps = 0;       // In a leaf or user: those that have not retired.
  uint64_t id = 0;        // Unlike its age, a reload leaves it alone.
  const std::string* user = nullptr;

  Quantities fair_share;
  // Kinds in which that is all there is, or all that its max allows.
  KindSet fully_shared;
  // Contenders compete for some of the same nodes only if these have a bit in common.
  uint64_t regions = 0;
  int filler_index = -1;
  // Its earlier holds have left room idle. Until then it holds again only if it is well owed.
  absl::Time rests_until = absl::InfinitePast();
};

struct Queue : Contender {
  bool is_leaf() const { return leaf; }

  bool leaf = true;
  std::vector<Queue*> children;
  std::map<std::string, Contender> users;  // By name, if it is a leaf that divides among them.

  // With percentages worked out.
  Quantities min;
  Quantities max;
  // No allocation asked for below is larger, so a max with this much headroom bars nothing.
  Quantities largest_request;
  int64_t preempted = 0;
  // After a hold has lapsed: work with no time limit from before this is taken to be endless.
  absl::Time endless_before = absl::InfinitePast();
  AllocationId last_granted_at_lapse{};
  int lapses = 0;  // Since a hold last came to fruit.

  QueueSettings settings;
  std::string path;
  QueueOrigin origin = QueueOrigin::kFile;
  std::string creator;  // Of a created leaf with apps: the user of its first.

  KindSet max_allocation_kinds;
  Quantities max_allocation;
  std::map<AccountKey, Quota> quotas;
  std::map<AccountKey, Account> accounts;
  PastUsage past;
  bool past_changed = false;                      // Listed in Ledger::changed_pasts.
  absl::Time last_finish = absl::InfinitePast();  // Of work that ended by itself.
};

}  // namespace fairshare
