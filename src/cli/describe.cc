#include <iostream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "api/documents.h"
#include "api/enum_names.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/times.h"
#include "cli/views.h"
#include "client/follow.h"
#include "client/lookup.h"

namespace fairshare {

namespace {

struct DescribeFlags : QueryFlags {
  std::vector<std::string> words;
};

std::string DependencyText(const v1::Dependency& dependency) {
  constexpr std::array kVerbs = {"succeeds", "ends", "fails", "starts"};
  return absl::StrCat(
      dependency.by_index() ? "the same index of " : "",
      dependency.has_index() ? absl::StrCat("index ", dependency.index(), " of ") : "", "app ",
      dependency.app_id(), " ", kVerbs[dependency.condition() % kVerbs.size()]);
}

void AddRequestFields(const v1::RequestStatus& status, const KindTable& kinds, FieldList& fields) {
  const v1::Request& request = status.request();
  const v1::Command& command = request.command();
  fields.Add("command",
             absl::StrJoin(command.arguments(), " ", [](std::string* out, const std::string& word) {
               *out += ShellWord(word);
             }) + (command.script().empty() ? "" : " (a script, stored at submission)"));
  fields.Add("directory", command.directory())
      .Add("image", command.image())
      .Add("output", command.output())
      .Add("error", command.error());
  fields.Add("resources", absl::StrCat(request.has_keep() ? request.keep() : request.count(), " x ",
                                       kinds.Format(ToMap(request.resources())),
                                       request.gang() ? ", as a gang" : "",
                                       request.has_keep() ? ", kept running" : ""));
  fields.Add("selector", SelectorCell(request.selector()));
  fields.Add("time limit",
             request.has_time_limit_seconds() ? Seconds(request.time_limit_seconds()) : "none");
  if (request.max_parallel() > 0) fields.Add("max parallel", absl::StrCat(request.max_parallel()));
  if (request.retries() > 0) fields.Add("retries", absl::StrCat(request.retries()));
  if (request.count() > 1) fields.Add("waiting", status.waiting_indexes());
}

std::string AppDescription(const v1::GetAppResponse& whole, const KindTable& kinds) {
  const v1::App& app = whole.app();
  FieldList fields;
  fields.Add("app", absl::StrCat(app.id(), " (", app.name(), ")"))
      .Add("user", app.user())
      .Add("queue", app.queue());
  fields.Add("state", absl::StrCat(ShortName(*v1::AppState_descriptor(), app.state()),
                                   app.reason().empty() ? "" : ": ", app.reason()));
  fields.Add("allocations", absl::StrCat(app.running(), " running, ", app.pending(), " pending, ",
                                         TallyText(app)));
  fields.Add("priority", absl::StrCat(app.priority()))
      .Add("labels", absl::StrJoin(ToMap(app.labels()), ",", absl::PairFormatter("=")));
  for (const v1::Dependency& dependency : whole.after())
    fields.Add("after", DependencyText(dependency));
  for (const v1::RequestStatus& status : whole.requests()) {
    if (whole.requests_size() > 1) fields.Add("request", status.request().name());
    AddRequestFields(status, kinds, fields);
  }
  fields.Add("used", UseText(app.use()))
      .Add("nodes", CompressNames({app.nodes().begin(), app.nodes().end()}));
  fields.Add("submitted", TimeText(app.submitted()));
  if (app.has_begin()) fields.Add("not before", TimeText(app.begin()));
  if (app.has_started()) fields.Add("started", TimeText(app.started())).Add("ran", RanCell(app));
  if (app.has_ended()) fields.Add("ended", TimeText(app.ended()));
  if (app.running() > 0 && app.has_time_limit_seconds())
    fields.Add("limit reached", TimeText(app.running_since() + app.time_limit_seconds()));
  return fields.Render();
}

absl::Status DescribeApp(const DescribeFlags& flags, Client& client, const KindTable& kinds) {
  ASSIGN_OR_RETURN(const v1::App app, FindApp(client, flags.words.back()));
  v1::GetAppRequest get;
  get.set_app_id(app.id());
  ASSIGN_OR_RETURN(auto whole, client.Call<v1::GetAppResponse>(get));
  ASSIGN_OR_RETURN(const v1::ExplainAppResponse explained, ExplainById(client, app.id()));
  *whole.mutable_app() = explained.app();
  // It may be pasted where others see it.
  for (v1::RequestStatus& status : *whole.mutable_requests()) {
    if (status.request().has_command())
      status.mutable_request()->mutable_command()->clear_environment();
  }
  flags.output.Print(
      whole, [&] { return AppDescription(whole, kinds) + FailuresView(explained.failures()); });
  return absl::OkStatus();
}

std::string NodeDescription(const v1::Node& node, const Messages<v1::Allocation>& running,
                            const KindTable& kinds) {
  FieldList fields;
  fields.Add("node", node.name())
      .Add("state", ShortName(*v1::NodeState_descriptor(), node.state()))
      .Add("address", node.address());
  fields.Add("capacity", kinds.Format(ToMap(node.capacity())))
      .Add("in use", node.usage().empty() ? "nothing" : kinds.Format(ToMap(node.usage())));
  fields.Add("labels", absl::StrJoin(ToMap(node.labels()), ",", absl::PairFormatter("=")))
      .Add("note", NodeNote(node, kinds));
  if (node.state() == v1::NODE_STATE_DRAINING)
    fields.Add("empty by", node.has_drained_by()
                               ? TimeText(node.drained_by())
                               : "unknown, as some of its work has no time limit");
  if (running.empty()) return fields.Render();
  using enum Table::Column;
  Table table({{"APP", kNumber},
               {"NAME", kText},
               {"USER", kText},
               {"INDEX", kNumber},
               {"RESOURCES", kText},
               {"USED", kText},
               {"SINCE", kText},
               {"UNTIL", kText}});
  for (const v1::Allocation& one : running)
    table.Add({absl::StrCat(one.app_id()), one.app(), one.user(), absl::StrCat(one.index()),
               kinds.Format(ToMap(one.resources())), one.has_use() ? UseText(one.use()) : "-",
               TimeText(one.granted()), one.has_ends_by() ? TimeText(one.ends_by()) : "no limit"});
  return fields.Render() + "\n" + table.Render();
}

absl::Status DescribeNode(const DescribeFlags& flags, Client& client, const KindTable& kinds) {
  v1::ListNodesRequest named;
  RETURN_IF_ERROR(CheckName("the node name", flags.words.back()));
  named.set_name(flags.words.back());
  ASSIGN_OR_RETURN(const auto nodes, client.Call<v1::ListNodesResponse>(named));
  if (nodes.nodes().empty()) return NotFound("node ", Quoted(named.name()), " has been removed");
  v1::ListAllocationsRequest on_node;
  on_node.set_node(named.name());
  ASSIGN_OR_RETURN(const auto running, client.List<v1::ListAllocationsResponse>(on_node));
  nlohmann::ordered_json tree = {{"node", ToJsonTree(nodes.nodes(0))}};
  tree.update(ToJsonTree(running));
  if (flags.output.is_table()) {
    std::cout << NodeDescription(nodes.nodes(0), running.allocations(), kinds);
  } else {
    std::cout << (flags.output.is_yaml() ? ToYaml(tree) : ToJson(tree));
  }
  return absl::OkStatus();
}

absl::Status DescribeOne(const DescribeFlags& flags) {
  const std::string kind = flags.words.size() == 1 ? "app" : flags.words.front();
  if (flags.words.size() > 2 || (kind != "app" && kind != "node"))
    return WrongUsage("give an app, or `node` and a node's name");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  return kind == "node" ? DescribeNode(flags, client, kinds) : DescribeApp(flags, client, kinds);
}

}  // namespace

void AddDescribe(CliCommand& root) {
  const auto flags = std::make_shared<DescribeFlags>();
  CliCommand command = root.Add("describe", "Show all about one app or one node",
                                {"fairshare describe train", "fairshare describe node gpu-3"});
  command.Arguments("APP", flags->words, "Its id or name; or `node` and a node's name");
  flags->AddTo(command);
  command.Run([flags] { return DescribeOne(*flags); });
}

}  // namespace fairshare
