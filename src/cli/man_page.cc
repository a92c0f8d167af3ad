#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/version.h"
#include "cli/outline.h"

namespace fairshare {
namespace {

constexpr const char* kManOpening = R"(.nh
.ad l
.SH NAME
fairshare, fairshare-supervisor \- hierarchical fair-share cluster scheduler
.SH SYNOPSIS
.B fairshare
.I COMMAND
.RI [ OPTIONS ]
.br
.B fairshare \-\-version
.SH DESCRIPTION
)";

constexpr const char* kManPrograms = R"(
One command is the daemon, the node agent, the client and a simulator.
The agent starts
.B fairshare\-supervisor
for each command that it runs; do not run that yourself.
)";

constexpr const char* kManClosing = R"(.SH FILES
.TP
.B \(ti/.config/fairshare/
A client\(aqs config.yaml, token and ca.crt
.TP
.B /etc/fairshare/queues.yaml
The queue file of fairshare.service
.TP
.B /etc/fairshare/agent.env
The FAIRSHARE_JOIN line of fairshare\-agent.service
.TP
.B /etc/default/fairshare, /etc/default/fairshare\-agent
More flags for each service
.TP
.B /var/lib/fairshare/, /var/lib/fairshare\-agent/
Their data
.SH SEE ALSO
The manual, which the Debian package puts in
.IR /usr/share/doc/fairshare/docs/ .
)";

// Roff would take a leading dot for a request, and typeset marks that a reader copies into a shell.
std::string Roff(absl::string_view text) {
  return "\\&" +
         absl::StrReplaceAll(
             text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"~", "\\(ti"}});
}

std::string ManEntry(const OptionOutline& option) {
  std::string rest;
  if (!option.type.empty()) absl::StrAppend(&rest, " ", option.type);
  if (option.takes_several) absl::StrAppend(&rest, " ...");
  if (!option.default_value.empty())
    absl::StrAppend(&rest, " (default ", option.default_value, ")");
  if (!option.variable.empty()) absl::StrAppend(&rest, " (or $", option.variable, ")");
  return absl::StrCat(".TP\n\\fB", Roff(absl::StrJoin(option.names, ", ")), "\\fR", Roff(rest),
                      "\n", Roff(option.help), "\n");
}

std::string ManNoteAndExamples(const CommandOutline& command) {
  std::string text = command.note.empty() ? "" : absl::StrCat(".PP\n", Roff(command.note), "\n");
  if (command.examples.empty()) return text;
  text += ".PP\n.RS 4\n.EX\n";
  for (const std::string& example : command.examples) absl::StrAppend(&text, Roff(example), "\n");
  return text + ".EE\n.RE\n";
}

std::string ManSection(const CommandOutline& command, const std::vector<OptionOutline>& common) {
  std::string usage = command.full_name + " [OPTIONS]";
  std::string entries;
  std::vector<std::string> common_names;
  for (const OptionOutline& option : command.options) {
    const std::string& name = option.names.back();
    if (option.is_argument()) absl::StrAppend(&usage, " ", name, option.takes_several ? "..." : "");
    if (std::ranges::find(common, option) == common.end()) {
      entries += ManEntry(option);
    } else if (name != "--help") {
      common_names.push_back(name);
    }
  }
  if (!common_names.empty()) {
    absl::StrAppend(&entries, ".PP\nCommon options: ", Roff(absl::StrJoin(common_names, ", ")),
                    ".\n");
  }
  return absl::StrCat(".SS ", Roff(usage), "\n", Roff(command.summary), ".\n", entries,
                      ManNoteAndExamples(command));
}

void CollectRunnable(const CommandOutline& command, std::vector<const CommandOutline*>& found) {
  if (command.runs) found.push_back(&command);
  for (const CommandOutline& below : command.commands) CollectRunnable(below, found);
}

// Flags that most commands share are described once.
std::vector<OptionOutline> CommonOptions(const std::vector<const CommandOutline*>& commands) {
  std::vector<OptionOutline> all;
  for (const CommandOutline* const command : commands)
    all.insert(all.end(), command->options.begin(), command->options.end());
  std::vector<OptionOutline> common;
  for (const OptionOutline& option : all) {
    if (std::ranges::count(all, option) > std::ssize(commands) / 2 &&
        std::ranges::find(common, option) == common.end())
      common.push_back(option);
  }
  return common;
}

}  // namespace

std::string ManPage(const CommandOutline& root, const std::string& date) {
  std::vector<const CommandOutline*> commands;
  CollectRunnable(root, commands);
  const std::vector<OptionOutline> common = CommonOptions(commands);

  std::string page =
      absl::StrCat(".TH FAIRSHARE 1 ", date, " \"fairshare ", Version(), "\"\n", kManOpening,
                   Roff(root.summary), kManPrograms, ManNoteAndExamples(root));
  page += ".SH COMMON OPTIONS\n";
  for (const OptionOutline& option : common) page += ManEntry(option);
  page += ".SH COMMANDS\n";
  for (const CommandOutline* const command : commands) page += ManSection(*command, common);
  return page + kManClosing;
}

}  // namespace fairshare
