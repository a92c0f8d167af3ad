// What a submitted command takes from the process that submits it.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "scheduler/model/specs.h"

namespace fairshare {

// As editors on Windows save a script, it would not run.
std::string PlainScript(absl::string_view text);

// A command that runs where this process does, with its umask and these variables.
absl::StatusOr<Command> CommandHere(std::vector<std::string> arguments,
                                    const Environment::Variables& variables);

// This process's environment, without its own secrets.
std::map<std::string, std::string> EnvironmentToSend();

}  // namespace fairshare
