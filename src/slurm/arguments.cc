#include "slurm/arguments.h"

#include <getopt.h>

#include <algorithm>
#include <cerrno>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "base/version.h"
#include "client/exit_status.h"
#include "re2/re2.h"

namespace fairshare::slurm {

namespace {

constexpr int kFirstLongOption = 256;

absl::Status ShowHelp(const std::vector<OptionSyntax>& options) {
  std::cout << "Usage: " << program_invocation_short_name
            << " [OPTIONS] ...\nThis is fairshare's version of Slurm's command. It knows these "
               "options:\n";
  for (const OptionSyntax& option : options) {
    std::cout << (option.letter == 0 ? "      " : absl::StrFormat("  -%c, ", option.letter)) << "--"
              << option.names[0] << (option.takes == no_argument ? "" : "=VALUE") << '\n';
  }
  return FailWith("", 0);
}

}  // namespace

Words Arguments::list(const std::string& name) const {
  return absl::StrSplit(get(name), ',', absl::SkipEmpty());
}

Words Arguments::quoted_list(const std::string& name) const {
  const std::string value = get(name);
  if (value.empty()) return {};
  static const RE2 kItem(R"(((?:"[^"]*"|'[^']*'|[^,])+))");
  Words items;
  re2::StringPiece rest = value;
  for (std::string item; RE2::FindAndConsume(&rest, kItem, &item);) items.push_back(item);
  return items;
}

OptionSyntax::OptionSyntax(absl::string_view text) : adds_up(absl::ConsumeSuffix(&text, "+=")) {
  if (absl::ConsumeSuffix(&text, "[=")) takes = optional_argument;
  if (adds_up || absl::ConsumeSuffix(&text, "=")) takes = required_argument;
  if (text[1] == ',') letter = text[0];
  names = absl::StrSplit(text.substr(letter == 0 ? 0 : 2), '|');
}

absl::StatusOr<Arguments> ParseArguments(const Words& words,
                                         const std::vector<absl::string_view>& options,
                                         bool ends_at_word) {
  std::vector<OptionSyntax> known(options.begin(), options.end());
  known.emplace_back("help|usage");
  known.emplace_back("V,version");
  std::string letters = ends_at_word ? "+" : "";
  std::vector<option> table;
  std::map<int, const OptionSyntax*> by_code;
  for (const OptionSyntax& each : known) {
    const int code =
        each.letter != 0 ? each.letter : kFirstLongOption + static_cast<int>(table.size());
    by_code[code] = &each;
    if (each.letter != 0) letters += each.letter + std::string(each.takes, ':');
    for (const std::string& name : each.names)
      table.push_back({name.c_str(), each.takes, nullptr, code});
  }
  table.emplace_back();
  Words copies = words;
  std::vector<char*> pointers = {program_invocation_short_name};
  for (std::string& word : copies) pointers.push_back(word.data());

  Arguments arguments;
  optind = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no thread has started.
  for (int code = 0; (code = getopt_long(static_cast<int>(pointers.size()), pointers.data(),
                                         letters.c_str(), table.data(), nullptr)) != -1;) {
    if (!by_code.contains(code))
      return FailWith(
          absl::StrCat("Try \"", program_invocation_short_name, " --help\" for more information"),
          ends_at_word ? kBadOption : 1);
    std::string& value = arguments.given[by_code[code]->names[0]];
    if (!by_code[code]->adds_up) value.clear();
    absl::StrAppend(&value, value.empty() ? "" : ",", absl::NullSafeStringView(optarg));
  }
  arguments.rest.assign(pointers.begin() + optind, pointers.end());
  if (arguments.has("help")) return ShowHelp(known);
  if (!std::ranges::all_of(words, IsUtf8)) return Invalid("the command line is not UTF-8");
  if (!arguments.has("version")) return arguments;
  std::cout << "slurm 22.05.8 (fairshare " << Version() << ")\n";
  return FailWith("", 0);
}

void Remark(absl::string_view text) {
  std::cerr << absl::StrCat(program_invocation_short_name, ": ", Printable(text), "\n");
}

absl::Status FailWith(absl::string_view line, int status) {
  if (!line.empty()) std::cerr << Printable(line) << '\n';
  // Help is no failure, but the command ends there.
  return status == 0 ? absl::CancelledError("") : ExitQuietlyWith(status);
}

}  // namespace fairshare::slurm
