// The order in which a scenario's apps can be submitted.
#pragma once

#include <functional>
#include <queue>
#include <vector>

#include "sim/scenario.h"

namespace fairshare {

// The file's, except that each item follows those that it waits for. Items that never could are
// left out.
inline std::vector<size_t> OrderOfSubmission(const Scenario& scenario) {
  std::vector<size_t> awaited(scenario.apps.size());
  std::vector<std::vector<size_t>> dependents(scenario.apps.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t item = 0; item < scenario.apps.size(); ++item) {
    for (const auto& [others, dependency] : scenario.apps[item].after)
      dependents[others.item].push_back(item);
    awaited[item] = scenario.apps[item].after.size();
    if (awaited[item] == 0) ready.push(item);
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t dependent : dependents[order.back()]) {
      if (--awaited[dependent] == 0) ready.push(dependent);
    }
  }
  return order;
}

}  // namespace fairshare
