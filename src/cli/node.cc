#include <iostream>

#include "base/duration.h"
#include "base/ranges.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/views.h"
#include "client/lookup.h"
#include "fairshare/v1/admin_service.pb.h"
#include "fairshare/v1/app_service.pb.h"

namespace fairshare {

namespace {

struct NodeFlags : QueryFlags {
  std::vector<std::string> names;
  std::optional<absl::Duration> deadline;
  std::string reason;
  bool force = false;
};

absl::Status ForEachNode(const NodeFlags& flags,
                         absl::FunctionRef<absl::Status(const std::string&)> change) {
  return ForEachNamed(flags.names, [&](const std::string& given) {
    // As in gpu[1-4].
    const auto names = absl::StrContains(given, '[') ? ExpandNames(given) : std::vector{given};
    return names.ok() ? ForEachNamed(*names, change) : names.status();
  });
}

// Calls for each node in turn, and lists those that it got to.
template <typename Response, typename Request>
absl::Status ChangeEach(const NodeFlags& flags, Request request) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  v1::ListNodesResponse list;
  absl::Status status = ForEachNode(flags, [&](const std::string& name) {
    RETURN_IF_ERROR(CheckName("the node name", name));
    request.set_node(name);
    ASSIGN_OR_RETURN(const Response response, client.Call<Response>(request));
    *list.add_nodes() = response.node();
    return absl::OkStatus();
  });
  if (list.nodes().empty()) return status;
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  flags.output.Print(list, [&] { return NodesView(list.nodes(), kinds); });
  return status;
}

absl::Status DrainNodes(const NodeFlags& flags) {
  if (!flags.reason.empty()) RETURN_IF_ERROR(CheckName("the reason", flags.reason));
  v1::DrainNodeRequest request;
  request.set_reason(flags.reason);
  if (flags.deadline) request.set_deadline_seconds(absl::ToDoubleSeconds(*flags.deadline));
  return ChangeEach<v1::DrainNodeResponse>(flags, request);
}

absl::Status RemoveNodes(const NodeFlags& flags) {
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  v1::RemoveNodeRequest request;
  request.set_force(flags.force);
  return ForEachNode(flags, [&](const std::string& name) {
    RETURN_IF_ERROR(CheckName("the node name", name));
    request.set_node(name);
    RETURN_IF_ERROR(client.Call<v1::RemoveNodeResponse>(request).status());
    std::cerr << "Removed " << Printable(name) << ".\n";
    return absl::OkStatus();
  });
}

}  // namespace

void AddNode(CliCommand& root) {
  const auto flags = std::make_shared<NodeFlags>();
  CliCommand node = root.Add("node", "Take nodes out of service, and put them back");

  CliCommand drain =
      node.Add("drain", "Give nodes no new work",
               {"fairshare node drain gpu-3",
                "fairshare node drain gpu-3 gpu-4 --deadline 30m --reason 'new driver'"});
  drain.Arguments("NODE", flags->names, "Their names")
      .Option("--deadline", "TIME", Into(flags->deadline, ParseDuration),
              "Stop what still runs after this long, and run it elsewhere; by default as an "
              "earlier drain said, or never")
      .Option("--reason", "TEXT", flags->reason, "Shown by `nodes`");
  flags->AddTo(drain);
  drain.Run([flags] { return DrainNodes(*flags); });

  CliCommand undrain =
      node.Add("undrain", "Put nodes back into service", {"fairshare node undrain gpu-3"});
  undrain.Arguments("NODE", flags->names, "Their names");
  flags->AddTo(undrain);
  undrain.Run(
      [flags] { return ChangeEach<v1::UndrainNodeResponse>(*flags, v1::UndrainNodeRequest()); });

  CliCommand remove =
      node.Add("remove", "Take nodes out of the cluster for good", {"fairshare node remove gpu-3"});
  remove.Arguments("NODE", flags->names, "Their names")
      .Flag("--force", flags->force, "Even if they run work, which is then lost");
  flags->server.AddTo(remove);
  remove.Run([flags] { return RemoveNodes(*flags); });
}

}  // namespace fairshare
