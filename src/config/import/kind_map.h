// Gives each of a peer's resource names a kind of ours.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "config/import/draft.h"
#include "resources/kind_table.h"

namespace fairshare {

class KindMap {
 public:
  // New kinds, and notes on them, go to the draft. `built_in` has the peer's names for our own
  // kinds.
  KindMap(Draft& draft, std::map<std::string, std::string> built_in)
      : draft_(draft), built_in_(std::move(built_in)) {}

  // Nothing if there are too many kinds.
  std::optional<std::string> KindFor(const std::string& name, int line);

  // Sets the amount, in cores, bytes or a count, cut to the most that there can be.
  void Put(const std::string& name, double amount, int line, NamedAmounts& amounts);

 private:
  std::optional<std::string> NewKind(const std::string& name, int line);
  bool IsTaken(const std::string& kind) const;

  Draft& draft_;
  std::map<std::string, std::string> built_in_;
  KindTable table_;
  std::map<std::string, std::optional<std::string>> kinds_;  // By the peer's name.
  KindSet used_;
};

}  // namespace fairshare
