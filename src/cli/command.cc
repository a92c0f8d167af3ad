#include "cli/command.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/outline.h"

namespace fairshare {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

void Complain(absl::string_view message) {
  for (const absl::string_view line : absl::StrSplit(message, '\n', absl::SkipEmpty())) {
    std::cerr << "fairshare: " << Printable(line) << '\n';
  }
}

CLI::App& Deepest(CLI::App& app) {
  const std::vector<CLI::App*> chosen = app.get_subcommands();
  return chosen.empty() ? app : Deepest(*chosen.front());
}

std::string FullName(const CLI::App& app) {
  return app.get_parent() == nullptr ? app.get_name()
                                     : FullName(*app.get_parent()) + " " + app.get_name();
}

int ComplainOfUsage(const CLI::App& command, absl::string_view message) {
  Complain(message);
  std::cerr << "See `" << FullName(command) << " --help`.\n";
  return kWrongUsage;
}

// CLI11 leaves a command with no group out of the help.
bool IsListed(const CLI::App* command) { return !command->get_group().empty(); }

std::string Unknown(const CLI::App& command, const std::string& word) {
  std::vector<std::string> known;
  if (word.starts_with('-')) {
    for (const CLI::Option* const option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
    return "unknown flag " + Quoted(word) + Suggestion(word, known);
  }
  for (const CLI::App* const child : command.get_subcommands(IsListed))
    known.push_back(child->get_name());
  return (known.empty() ? "unexpected argument " : "unknown command ") + Quoted(word) +
         Suggestion(word, known);
}

OptionOutline OutlineOfOption(const CLI::Option& option) {
  OptionOutline outline{.type = option.get_items_expected_max() == 0 ? "" : option.get_type_name(),
                        .takes_several = option.get_expected_max() > 1,
                        .default_value = option.get_default_str(),
                        .variable = option.get_envname(),
                        .help = option.get_description()};
  for (const std::string& name : option.get_snames()) outline.names.push_back("-" + name);
  for (const std::string& name : option.get_lnames()) outline.names.push_back("--" + name);
  if (outline.names.empty()) outline.names.push_back(option.get_name());
  return outline;
}

}  // namespace

struct CliCommand::Shared {
  void SetFooter(CLI::App& command, const std::vector<std::string>& examples,
                 const std::string& note = "") {
    footers[&command] = {examples, note};
    command.footer((examples.empty() ? "" : "Examples:\n  " + absl::StrJoin(examples, "\n  ")) +
                   (note.empty() ? "" : "\n\n" + note));
  }

  CommandOutline OutlineOf(const CLI::App& command) const {
    const auto& [examples, note] = footers.at(&command);
    CommandOutline outline{.name = command.get_name(),
                           .full_name = FullName(command),
                           .summary = command.get_description(),
                           .runs = actions.contains(&command),
                           .examples = examples,
                           .note = note};
    for (const CLI::Option* const option : command.get_options())
      outline.options.push_back(OutlineOfOption(*option));
    std::ranges::stable_partition(outline.options, &OptionOutline::is_argument);
    for (const CLI::App* const below : command.get_subcommands(IsListed))
      outline.commands.push_back(OutlineOf(*below));
    return outline;
  }

  // CLI11 keeps a footer only as one text.
  std::map<const CLI::App*, std::pair<std::vector<std::string>, std::string>> footers;
  std::map<const CLI::App*, Action> actions;
  std::map<const CLI::App*, std::vector<std::string>*> trailing;
  std::map<const CLI::App*, std::vector<std::string>*> leading;
  CLI::Option* last_option = nullptr;
};

int CliCommand::Main(int argc, char** argv, const std::function<void(CliCommand&)>& declare) {
  CLI::App app("A hierarchical fair-share cluster scheduler.", "fairshare");
  app.set_version_flag("--version", std::string("fairshare ") + Version());
  app.require_subcommand(0, 1);
  Shared shared;
  CliCommand root(app, shared);
  declare(root);
  root.AddUnlisted();
  shared.SetFooter(
      app,
      {"fairshare dev", "fairshare run -- hostname", "fairshare serve --config queues.yaml",
       "fairshare submit --queue research --count 4 --resources cpu=2,memory=8Gi -- ./trial.sh",
       "fairshare queues --watch", "fairshare simulate scenario.yaml"},
      "Exit status: 0 done, 1 refused or failed, 2 wrong usage.");

  // CLI11 would split an argument such as "[a,b]", so it never sees a user's command.
  char** const end = argv + argc;
  char** const dashes = std::find(argv, end, std::string("--"));
  try {
    app.parse(static_cast<int>(dashes - argv), argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ArgumentMismatch& error) {
    const std::string text = error.what();
    const size_t repeated = text.find(": At Most 1");
    return ComplainOfUsage(Deepest(app),
                           repeated == std::string::npos
                               ? text
                               : text.substr(0, repeated) + " is given more than once");
  } catch (const CLI::ParseError& error) {
    const std::vector<std::string> extras = app.remaining(/*recurse=*/true);
    if (extras.empty()) return ComplainOfUsage(Deepest(app), error.what());
    return ComplainOfUsage(Deepest(app), Unknown(Deepest(app), extras.front()) +
                                             (shared.trailing.contains(&Deepest(app)) &&
                                                      !extras.front().starts_with('-')
                                                  ? "; a command goes after --"
                                                  : ""));
  }
  const CLI::App& chosen = Deepest(app);
  if (!shared.actions.contains(&chosen)) {
    std::cerr << app.help();
    return kWrongUsage;
  }
  if (std::vector<std::string> rest = chosen.remaining(); !rest.empty()) {
    if (rest.front().starts_with('-'))
      return ComplainOfUsage(chosen, Unknown(chosen, rest.front()));
    rest.insert(rest.end(), dashes, end);
    *shared.leading.at(&chosen) = std::move(rest);
  } else if (dashes != end) {
    if (!shared.trailing.contains(&chosen))
      return ComplainOfUsage(chosen, "this command takes nothing after --");
    if (dashes + 1 == end) return ComplainOfUsage(chosen, "no command follows --");
    shared.trailing[&chosen]->assign(dashes + 1, end);
  }

  absl::Status status = shared.actions[&chosen]();
  if (!std::cout.flush()) status.Update(absl::UnknownError("cannot write to standard output"));
  if (IsWrongUsage(status)) return ComplainOfUsage(chosen, status.message());
  if (const std::optional<int> own = QuietStatusOf(status)) return *own;
  Complain(status.message());
  return status.ok() ? 0 : kFailed;
}

CliCommand CliCommand::Add(const std::string& name, const std::string& summary,
                           const std::vector<std::string>& examples) {
  CLI::App& command = *app_->add_subcommand(name, summary);
  command.group("Commands");
  shared_->SetFooter(command, examples);
  return {command, *shared_};
}

void CliCommand::AddUnlisted() {
  const auto date = std::make_shared<std::string>();
  CliCommand manual = Add("__manual", "Print the man page");
  manual.app_->group("");
  manual.Argument("DATE", *date, "For its foot").Run([date, root = *this] {
    std::cout << ManPage(root.shared_->OutlineOf(*root.app_), *date);
    return absl::OkStatus();
  });

  const auto words = std::make_shared<std::vector<std::string>>();
  CliCommand complete = Add("__complete", "List what may follow the command line after --");
  complete.app_->group("");
  complete.Trailing(*words).Run([words, root = *this] {
    std::cout << Completions(root.shared_->OutlineOf(*root.app_), *words);
    return absl::OkStatus();
  });
}

CliCommand& CliCommand::Option(const std::string& names, const std::string& type,
                               std::string& target, const std::string& help) {
  shared_->last_option =
      app_->add_option(names, target, help)->type_name(type)->capture_default_str();
  return *this;
}

CliCommand& CliCommand::Option(const std::string& names, const std::string& type,
                               const Reader& read, const std::string& help) {
  const auto take = [read](const std::string& text) {
    if (const absl::Status status = read(text); !status.ok())
      throw CLI::ValidationError(std::string(status.message()));
  };
  shared_->last_option =
      app_->add_option(names, CLI::callback_t(), help)->type_name(type)->each(take);
  return *this;
}

CliCommand& CliCommand::Options(const std::string& names, const std::string& type,
                                const Reader& read, const std::string& help) {
  Option(names, type, read, help);
  shared_->last_option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  return *this;
}

CliCommand& CliCommand::Flag(const std::string& names, bool& target, const std::string& help) {
  app_->add_flag(names, target, help);
  return *this;
}

CliCommand& CliCommand::OrEnvironment(const std::string& variable) {
  shared_->last_option->envname(variable);
  return *this;
}

CliCommand& CliCommand::Argument(const std::string& name, std::string& target,
                                 const std::string& help) {
  app_->add_option(name, target, help)->type_name("")->required();
  return *this;
}

CliCommand& CliCommand::Arguments(const std::string& name, std::vector<std::string>& target,
                                  const std::string& help, bool required) {
  app_->add_option(name, target, help)->type_name("")->required(required);
  return *this;
}

CliCommand& CliCommand::Trailing(std::vector<std::string>& target) {
  shared_->trailing[app_] = &target;
  return *this;
}

CliCommand& CliCommand::Leading(std::vector<std::string>& target) {
  app_->prefix_command();
  shared_->leading[app_] = &target;
  return *this;
}

void CliCommand::Run(Action action) { shared_->actions[app_] = std::move(action); }

}  // namespace fairshare
