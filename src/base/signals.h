// Linux's signals by name.
#pragma once

#include <cstring>
#include <string>

#include "absl/strings/match.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

inline constexpr int kHighestSignal = 64;

// "SIGSEGV", or "signal 40" for one with no name.
inline std::string SignalName(int number) {
  const char* const name = sigabbrev_np(number);
  return name == nullptr ? absl::StrCat("signal ", number) : absl::StrCat("SIG", name);
}

// "USR1", "sigusr1" or "10".
inline absl::StatusOr<int> ParseSignal(const std::string& text) {
  for (int number = 1; number <= kHighestSignal; ++number) {
    const std::string name = SignalName(number);
    if (text == absl::StrCat(number) || absl::EqualsIgnoreCase(text, name) ||
        absl::EqualsIgnoreCase("SIG" + text, name))
      return number;
  }
  return Invalid(Quoted(text), " is not a signal, such as USR1 or 10");
}

}  // namespace fairshare
