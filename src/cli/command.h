// Declares commands and their flags. Only command.cc sees CLI11, whose header is slow to compile.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "client/exit_status.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}  // namespace CLI

namespace fairshare {

// A handle. What flags write to must live until the command has run.
class CliCommand {
 public:
  using Action = std::function<absl::Status()>;
  // Takes the text of a flag, or refuses it, which is wrong usage.
  using Reader = std::function<absl::Status(const std::string&)>;

  // Runs the command line against the commands that `declare` adds, and returns the exit status.
  static int Main(int argc, char** argv, const std::function<void(CliCommand&)>& declare);

  CliCommand Add(const std::string& name, const std::string& summary,
                 const std::vector<std::string>& examples = {});

  // `names` is "--name" or "-n,--name". A default in `target` is shown in the help.
  CliCommand& Option(const std::string& names, const std::string& type, std::string& target,
                     const std::string& help);
  CliCommand& Option(const std::string& names, const std::string& type, const Reader& read,
                     const std::string& help);
  // May be given several times.
  CliCommand& Options(const std::string& names, const std::string& type, const Reader& read,
                      const std::string& help);
  CliCommand& Flag(const std::string& names, bool& target, const std::string& help);
  // Of the option that was added last.
  CliCommand& OrEnvironment(const std::string& variable);

  CliCommand& Argument(const std::string& name, std::string& target, const std::string& help);
  CliCommand& Arguments(const std::string& name, std::vector<std::string>& target,
                        const std::string& help, bool required = true);
  // Everything after "--", exactly as given.
  CliCommand& Trailing(std::vector<std::string>& target);
  // The first argument that is no flag, and everything after it. It takes the place of "--".
  CliCommand& Leading(std::vector<std::string>& target);

  void Run(Action action);

 private:
  struct Shared;

  CliCommand(CLI::App& app, Shared& shared) : app_(&app), shared_(&shared) {}

  // The commands that the installer and the shells call.
  void AddUnlisted();

  CLI::App* app_;
  Shared* shared_;
};

// A Reader that stores what `parse`, which returns absl::StatusOr, makes of the text.
template <typename Target, typename Parser>
CliCommand::Reader Into(Target& target, Parser parse) {
  return [&target, parse](const std::string& text) {
    auto parsed = parse(text);
    if (!parsed.ok()) return parsed.status();
    target = *std::move(parsed);
    return absl::OkStatus();
  };
}

}  // namespace fairshare
