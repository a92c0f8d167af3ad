#include <algorithm>

#include "absl/strings/str_cat.h"
#include "cli/outline.h"

namespace fairshare {

std::string Completions(const CommandOutline& root, const std::vector<std::string>& words) {
  const CommandOutline* command = &root;
  for (size_t i = 1; i < words.size(); ++i) {
    const auto named = std::ranges::find(command->commands, words[i], &CommandOutline::name);
    if (named == command->commands.end()) break;
    command = &*named;
  }
  std::string lines;
  for (const CommandOutline& below : command->commands)
    absl::StrAppend(&lines, "command:", below.name, "::", below.summary, "\n");
  for (const OptionOutline& option : command->options) {
    // A type such as "QUEUE:R" must stay one field.
    const std::string type = option.type.substr(0, option.type.find(':'));
    for (const std::string& name : option.names) {
      absl::StrAppend(&lines, option.is_argument() ? "argument:" : "flag:", name, ":", type, ":",
                      option.help, "\n");
    }
  }
  return lines;
}

}  // namespace fairshare
