// Checks users' text on the way in and keeps it harmless on the way out. Thread-safe.
#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace fairshare {

// The text with control characters escaped, so that it cannot drive a terminal or forge a log line.
std::string Printable(absl::string_view text);

// Printable, in quotes, and cut short if it is long.
std::string Quoted(absl::string_view text);

// Protobuf cannot carry other text.
bool IsUtf8(absl::string_view text);

// Unicode's composed form, NFC, in which texts that are canonically equal have the same bytes.
std::string Composed(absl::string_view text);

// Names are short, non-empty UTF-8 with no control characters. `what` is, say, "the app name".
absl::Status CheckName(absl::string_view what, absl::string_view name);

// The end of a message about an unknown word: `; did you mean "cpu"?`, or nothing without choices.
std::string Suggestion(absl::string_view word, const std::vector<std::string>& known);

// "1 node", "2 nodes".
std::string Counted(int64_t count, absl::string_view noun);

}  // namespace fairshare
