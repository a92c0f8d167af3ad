#include "absl/strings/str_join.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"

namespace fairshare {
namespace {

struct PersonFlags : QueryFlags {
  v1::UpdateUserRequest request;
  bool no_groups = false;
  bool stop_running = false;
};

absl::Status UpdatePerson(PersonFlags& flags) {
  RETURN_IF_ERROR(CheckName("the user name", flags.request.user()));
  flags.request.set_stop_running(flags.stop_running);
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const auto person, client.Call<v1::UpdateUserResponse>(flags.request));
  flags.output.Print(person, [&] {
    std::string line = absl::StrCat(
        "user ", flags.request.user(), " is ", person.disabled() ? "disabled" : "enabled", ", in ",
        person.groups().empty() ? "no group" : absl::StrJoin(person.groups(), ", "));
    if (flags.request.disabled())
      absl::StrAppend(&line, "; revoked ", Counted(person.revoked_tokens(), "token"),
                      " and cancelled ", flags.stop_running ? "" : "what waited of ",
                      Counted(person.cancelled_apps(), "app"));
    return Printable(line) + "\n";
  });
  return absl::OkStatus();
}

}  // namespace

void AddUser(CliCommand& root) {
  CliCommand group = root.Add("user", "Change a person's groups, or shut them out");
  const auto flags = std::make_shared<PersonFlags>();
  const auto add = [&](const char* name, const char* summary, const char* example) {
    CliCommand command = group.Add(name, summary, {example});
    command.Argument("USER", *flags->request.mutable_user(), "The name on their tokens");
    flags->AddTo(command);
    return command;
  };
  const auto set_groups = [flags](const std::string& text) {
    return IntoNames(*flags->request.mutable_groups()->mutable_names())(text);
  };

  add("groups", "Show or set their groups, for all their tokens and live apps",
      "fairshare user groups ana --set research,vision")
      .Options("--set", "G,...", set_groups, "The groups that they are in from now on")
      .Flag("--none", flags->no_groups, "Take them out of every group")
      .Run([flags] {
        if (flags->no_groups && flags->request.has_groups())
          return WrongUsage("give --set or --none, not both");
        if (flags->no_groups) flags->request.mutable_groups();
        return UpdatePerson(*flags);
      });
  add("disable", "Revoke their tokens and their apps' tokens, and cancel their waiting work",
      "fairshare user disable ana --stop-running")
      .Flag("--stop-running", flags->stop_running,
            "Also stop what runs, which otherwise goes on to its end")
      .Run([flags] {
        flags->request.set_disabled(true);
        return UpdatePerson(*flags);
      });
  add("enable", "Let them have tokens and apps again", "fairshare user enable ana").Run([flags] {
    flags->request.set_disabled(false);
    return UpdatePerson(*flags);
  });
}

}  // namespace fairshare
