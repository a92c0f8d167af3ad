// The parser's model of the commands as plain data, and the man page and completions made of it.
#pragma once

#include <string>
#include <vector>

namespace fairshare {

// A flag, or an argument.
struct OptionOutline {
  bool operator==(const OptionOutline&) const = default;
  bool is_argument() const { return !names.front().starts_with('-'); }

  std::vector<std::string> names;  // Such as {"-o", "--output"}, or {"APP"}.
  std::string type;                // Of its value, such as "FILE". Empty if it takes none.
  bool takes_several = false;
  std::string default_value;
  std::string variable;  // Of the environment.
  std::string help;
};

struct CommandOutline {
  std::string name;
  std::string full_name;  // Such as "fairshare config check".
  std::string summary;
  bool runs = false;                   // False if it only groups others.
  std::vector<OptionOutline> options;  // Arguments come first.
  std::vector<std::string> examples;
  std::string note;
  std::vector<CommandOutline> commands;
};

// In roff. `date` is as in "2030-01-31".
std::string ManPage(const CommandOutline& root, const std::string& date);

// What may follow `words`, a command line from the program's name on. The scripts in
// config/completion read its lines, which are "KIND:NAME:TYPE:HELP". KIND is "command", "flag" or
// "argument".
std::string Completions(const CommandOutline& root, const std::vector<std::string>& words);

}  // namespace fairshare
