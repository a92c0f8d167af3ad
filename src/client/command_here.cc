#include "client/command_here.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

std::string PlainScript(absl::string_view text) {
  return absl::StrReplaceAll(absl::StripPrefix(text, "\xEF\xBB\xBF"), {{"\r\n", "\n"}});
}

absl::StatusOr<Command> CommandHere(std::vector<std::string> arguments,
                                    const Environment::Variables& variables) {
  std::error_code lost;
  Command command{.arguments = std::move(arguments),
                  .environment = Environment(variables),
                  .directory = std::filesystem::current_path(lost)};
  if (lost) return WrongState("cannot tell the current directory: ", lost.message());
  // It can be read only by setting it.
  command.umask = umask(0);
  umask(*command.umask);
  std::vector<std::string> texts = command.arguments;
  texts.push_back(command.directory);
  for (const std::string& text : texts) {
    if (!IsUtf8(text)) return Invalid(Quoted(text), " is not UTF-8");
  }
  return command;
}

std::map<std::string, std::string> EnvironmentToSend() {
  std::map<std::string, std::string> environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::pair<std::string, std::string> sides =
        absl::StrSplit(*variable, absl::MaxSplits('=', 1));
    if (sides.first.empty() || sides.first == "FAIRSHARE_TOKEN" || sides.first == "FAIRSHARE_JOIN")
      continue;
    if (IsUtf8(*variable)) {
      environment.insert(sides);
    } else {
      std::cerr << "fairshare: warning: the variable " << Quoted(sides.first)
                << " is not UTF-8, so it is left out\n";
    }
  }
  return environment;
}

}  // namespace fairshare
