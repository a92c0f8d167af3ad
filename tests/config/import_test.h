// Imports a text, and reads the result back as a queue file.
#pragma once

#include <string>

#include "absl/strings/str_join.h"
#include "config/import/import.h"
#include "config/queue_file.h"
#include "config/review.h"
#include "support/matchers.h"

namespace fairshare {

inline absl::StatusOr<Imported> ImportText(const std::string& text,
                                           const ImportOptions& options = {}) {
  return Import({"peer", text}, options);
}

// Whether it has the same settings as the queue file `expected`, sharing by app as the peers do.
inline testing::AssertionResult ImportsAs(const std::string& text, const std::string& expected,
                                          const ImportOptions& options = {}) {
  const absl::StatusOr<Imported> imported = ImportText(text, options);
  if (!imported.ok()) return IsOk(imported);
  const absl::StatusOr<Config> wanted = ParseQueueFile("share_by: app\n" + expected);
  if (!wanted.ok()) return IsOk(wanted);
  const Config config = ParseQueueFile(imported->queue_file).value();
  if (config == *wanted) return testing::AssertionSuccess();
  return testing::AssertionFailure() << absl::StrJoin(Differences(*wanted, config), "\n") << "\n"
                                     << imported->queue_file;
}

inline std::string WarningsOf(const std::string& text, const ImportOptions& options = {}) {
  return absl::StrJoin(ImportText(text, options).value().warnings, "\n");
}

inline Config ConfigOf(const std::string& text, const ImportOptions& options = {}) {
  return ParseQueueFile(ImportText(text, options).value().queue_file).value();
}

}  // namespace fairshare
