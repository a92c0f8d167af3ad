// Resolves the names of a scenario's nodes or apps, numbered copies included, without listing them.
#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "sim/scenario.h"

namespace fairshare {

class NameIndex {
 public:
  // `noun` is "node" or "app".
  explicit NameIndex(std::string noun) : noun_(std::move(noun)) {}

  // Items are numbered in the order in which they are added.
  void Add(const Copies& copies) {
    by_name_.emplace(copies.name, items_.size());
    items_.push_back(copies);
  }

  // The name of one copy, or of an item with all its copies.
  absl::StatusOr<CopyRange> Find(const std::string& name) const {
    const std::vector<CopyRange> matches = Matches(name);
    if (matches.size() == 1) return matches.front();
    if (matches.size() > 1) return Invalid("more than one ", noun_, " is named ", Quoted(name));
    std::vector<std::string> known;
    for (size_t i = 0; i < std::min<size_t>(items_.size(), 1000); ++i) {
      known.push_back(items_[i].NameOf(std::max<int64_t>(items_[i].size() - 1, 0)));
    }
    return Invalid("the scenario has no ", noun_, " named ", Quoted(name), Suggestion(name, known));
  }

  const Copies& item(size_t number) const { return items_[number]; }

 private:
  std::vector<CopyRange> Matches(const std::string& name) const {
    std::vector<CopyRange> matches;
    for (auto [at, end] = by_name_.equal_range(name); at != end && matches.size() < 2; ++at) {
      matches.push_back({at->second, 0, items_[at->second].size()});
    }
    const size_t dash = name.rfind('-');
    int64_t number = 0;
    if (dash == std::string::npos || !absl::SimpleAtoi(name.substr(dash + 1), &number))
      return matches;
    for (auto [at, end] = by_name_.equal_range(name.substr(0, dash)); at != end; ++at) {
      const Copies& copies = items_[at->second];
      if (number >= 1 && number <= copies.size() && copies.NameOf(number - 1) == name) {
        matches.push_back({at->second, number - 1, number});
      }
    }
    return matches;
  }

  std::string noun_;
  std::vector<Copies> items_;
  std::multimap<std::string, size_t> by_name_;
};

}  // namespace fairshare
