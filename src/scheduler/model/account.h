// What one user, group or other holder has in one queue's subtree.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/model/config.h"
#include "scheduler/model/totals.h"

namespace fairshare {

struct Hold;
struct Queue;
struct ShapeGroup;

using AccountKey = std::pair<Holder, std::string>;

// A Limit with its percentages worked out.
struct Quota {
  KindSet kinds;
  std::optional<int64_t> max_apps;
  Quantities max;
  int line = 0;
};

// It exists while it has apps. Only the Ledger writes it.
struct Account {
  Holder holder = Holder::kUser;
  const Quota* quota = nullptr;  // Null if nothing limits it.
  // The groups that its quota has stopped. They are out of the order until it gives something
  // back, and so cost the search nothing. It has capacity for all of `limited`.
  std::vector<ShapeGroup*> barred;
  std::vector<Hold*> holds;  // Of the groups that its quota applies to.
  Totals totals;
  Quantities held;  // By those holds.

  int64_t apps = 0;
  int64_t started_apps = 0;  // Kept only under a `max_apps`.
  uint64_t id = 0;
  Queue* queue = nullptr;
  std::string name;
  std::map<uint64_t, ShapeGroup*> limited;  // The groups that its quota applies to, by id.
};

}  // namespace fairshare
