// Command lines, read by getopt_long as Slurm reads them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace fairshare::slurm {

using Words = std::vector<std::string>;

inline constexpr int kBadOption = 255;

struct Arguments {
  bool has(const std::string& name) const { return given.contains(name); }
  std::string get(const std::string& name, const std::string& otherwise = "") const {
    return has(name) ? given.at(name) : otherwise;
  }
  // The parts of a value with commas.
  Words list(const std::string& name) const;
  // The same, but a comma inside quotes parts nothing.
  Words quoted_list(const std::string& name) const;

  std::map<std::string, std::string> given;  // By long name.
  Words rest;
};

// One option, from a text such as "J,job-name=". After "=" it takes a value, after "[=" it may, and
// after "+=" the values of repeats add up. Other names for it follow the first after "|".
struct OptionSyntax {
  explicit OptionSyntax(absl::string_view text);

  char letter = 0;
  Words names;
  int takes = 0;  // As getopt_long has it.
  bool adds_up = false;
};

// With `ends_at_word`, the first word that is no option starts the rest. It answers --help and
// --version itself.
absl::StatusOr<Arguments> ParseArguments(const Words& words,
                                         const std::vector<absl::string_view>& options,
                                         bool ends_at_word = false);

// Writes "sbatch: text" to standard error.
void Remark(absl::string_view text);
// Writes the line as it is, and fails with that status.
absl::Status FailWith(absl::string_view line, int status = 1);

}  // namespace fairshare::slurm
