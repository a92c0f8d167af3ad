// Each stated limit is a row of a table. The same attempt must pass at the bound, and be refused
// one above it with a message that names the limit. It runs in a process of its own, under caps on
// memory and processor time.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace fairshare::trials {

struct Bound {
  std::string name;
  int64_t most = 0;
  std::string message;  // Part of the refusal.
  std::function<absl::Status(int64_t size)> attempt;
  bool large = false;  // Only scripts/limits tries it.
};

inline void PrintTo(const Bound& bound, std::ostream* out) { *out << bound.most; }

inline constexpr bool kLarge = true;

using Limit = testing::TestWithParam<Bound>;

// The ordinary bounds, and with LARGE_LIMITS set the large ones too.
std::vector<Bound> Chosen(std::vector<Bound> bounds);
inline std::string NameOf(const testing::TestParamInfo<Bound>& info) { return info.param.name; }

// Marks the call that is to be refused, which has a tighter cap than what prepares for it.
absl::Status AtOnce(const std::function<absl::Status()>& call);

// "v0", "v1" and so on.
inline std::vector<std::string> Names(int64_t count) {
  std::vector<std::string> names(count);
  for (int64_t i = 0; i < count; ++i) names[i] = absl::StrCat("v", i);
  return names;
}

}  // namespace fairshare::trials
