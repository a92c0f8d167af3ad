// "10m..20m" and "14..16" in scenario files.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"
#include "sim/scenario.h"

namespace fairshare {

// One value is a range of its own. `parse` gives an absl::StatusOr<Value> for each end.
template <typename Value, typename Parser>
absl::StatusOr<Range<Value>> ParseRange(const std::string& text, const Parser& parse) {
  const std::vector<std::string> ends = absl::StrSplit(text, "..");
  if (ends.size() > 2 ||
      (ends.size() == 2 && (ends[0].empty() || ends[1].empty() || ends[1][0] == '.'))) {
    return Invalid(Quoted(text), " is not one value or a range LOW..HIGH");
  }
  Range<Value> range;
  ASSIGN_OR_RETURN(range.low, parse(ends.front()));
  ASSIGN_OR_RETURN(range.high, parse(ends.back()));
  if (range.high < range.low) return Invalid("the range ", Quoted(text), " runs backwards");
  return range;
}

}  // namespace fairshare
