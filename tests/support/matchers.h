// Assertions on absl::Status and absl::StatusOr.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"

namespace fairshare {

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename Value>
absl::Status StatusOf(const absl::StatusOr<Value>& result) {
  return result.status();
}

template <typename Result>
testing::AssertionResult IsOk(const Result& result) {
  if (result.ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << StatusOf(result);
}

// A failure whose message has `part` in it.
template <typename Result>
testing::AssertionResult Fails(const Result& result, absl::string_view part) {
  if (!result.ok() && absl::StrContains(StatusOf(result).message(), part))
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "got " << StatusOf(result) << ", wanted: " << part;
}

template <typename Result>
testing::AssertionResult Fails(const Result& result, absl::StatusCode code,
                               absl::string_view part) {
  if (StatusOf(result).code() == code) return Fails(result, part);
  return testing::AssertionFailure() << "got " << StatusOf(result) << ", wanted " << code;
}

}  // namespace fairshare
