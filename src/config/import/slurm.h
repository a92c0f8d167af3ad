// Slurm's `sacctmgr dump` and slurm.conf, and the steps from their text to a draft.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/import/draft.h"
#include "config/import/import.h"

namespace fairshare {

struct SlurmSetting {
  std::string key;  // In lower case.
  std::string written_key;
  std::string value;
};

// A line of either file. In a dump it has a title and a name, as "Account - 'lab'".
struct SlurmLine {
  // The value of the last setting with that key.
  std::optional<std::string> Find(absl::string_view key) const;

  int number = 0;
  std::string title;  // In lower case.
  std::string name;
  std::vector<SlurmSetting> settings;
};

absl::StatusOr<std::vector<SlurmLine>> ReadSlurmLines(const SourceFile& file);

// Each of these two takes the lines of its own file, and passes over the others.
// `elsewhere` is the name of slurm.conf if the draft's line numbers are not its own.
absl::Status ApplySlurmConf(const std::vector<SlurmLine>& lines, const std::string& elsewhere,
                            Draft& draft);
absl::Status ApplySlurmDump(const std::vector<SlurmLine>& lines, Draft& draft);

absl::StatusOr<Draft> ImportSlurm(const SourceFile& file, const ImportOptions& options);

}  // namespace fairshare
