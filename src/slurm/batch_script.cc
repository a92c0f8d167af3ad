#include "slurm/batch_script.h"

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "client/command_here.h"
#include "re2/re2.h"

namespace fairshare::slurm {

absl::StatusOr<std::string> ReadBatchScript(const std::string& path) {
  absl::StatusOr<std::string> text = ReadFile(path.empty() ? "/dev/stdin" : path);
  if (!text.ok()) return Invalid("Unable to open file ", path);
  std::string script = PlainScript(*text);
  if (script.empty()) return Invalid("Batch script is empty!");
  if (absl::StrContains(script, '\0'))
    return Invalid(
        "The Slurm controller does not allow scripts that\ncontain a NULL character '\\0'.");
  if (script.starts_with("#!")) return script;
  return Invalid(
      "This does not look like a batch script.  The first\nline must start with #! followed by the "
      "path to an interpreter.\nFor instance: #!/bin/sh");
}

absl::StatusOr<Words> DirectiveWords(const std::string& script) {
  static const RE2 kWord(R"re(\s*((?:"[^"]*"|'[^']*'|\\.|[^\s"'#\\])+))re", RE2::Latin1);
  static const RE2 kQuoted(R"re("([^"]*)"|'([^']*)'|\\(.))re", RE2::Latin1);
  Words words;
  for (absl::string_view line : absl::StrSplit(script, '\n', absl::SkipWhitespace())) {
    if (!absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "#")) break;
    if (!absl::ConsumePrefix(&line, "#SBATCH")) continue;
    re2::StringPiece rest(line.data(), line.size());
    for (std::string word; RE2::Consume(&rest, kWord, &word); words.push_back(word))
      RE2::GlobalReplace(&word, kQuoted, R"(\1\2\3)");
    if (!RE2::FullMatch(rest, RE2(R"(\s*(#.*)?)", RE2::Latin1)))
      return Invalid("Unmatched quote in #SBATCH", line);
  }
  return words;
}

std::string WithInputFromFile(const std::string& script) {
  return R"(#!/usr/bin/env -S sh -c 'exec "$@" <"$SLURM_STDIN_FILE"' sh )" + script.substr(2);
}

}  // namespace fairshare::slurm
