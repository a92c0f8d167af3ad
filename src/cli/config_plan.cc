#include <cmath>
#include <iostream>

#include "base/text.h"
#include "cli/cells.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "config/queue_file.h"
#include "config/review.h"
#include "fairshare/v1/plan_service.pb.h"

namespace fairshare {
namespace {

using enum Table::Column;

constexpr int kMostPlannedAppsShown = 40;

struct PlanFlags : QueryFlags {
  std::string file;
};

std::string SharesTable(const Messages<v1::QueuePlan>& queues, const KindTable& kinds) {
  Table table({{"QUEUE", kText},
               {"KIND", kText},
               {"USAGE", kNumber},
               {"FAIR SHARE", kNumber},
               {"STEADY SHARE", kNumber},
               {"NOTE", kText}});
  for (const v1::QueuePlan& queue : queues) {
    std::string path = queue.path();
    std::string note = queue.added() ? "new" : "";
    if (queue.removed()) note = "goes";
    if (queue.drains()) note = "drains: takes no new apps";
    for (Kind kind = 0; kind < kinds.size(); ++kind) {
      const auto change = [&](const ProtoAmounts& before, const ProtoAmounts& after) {
        return BeforeAndAfter(AmountCell(before, kind, kinds), AmountCell(after, kind, kinds));
      };
      const std::string fair = change(queue.fair_share_before(), queue.fair_share_after());
      const std::string steady = change(queue.steady_share_before(), queue.steady_share_after());
      if (fair == "0" && steady == "0") continue;
      table.Add({std::exchange(path, ""), kinds.name(kind), AmountCell(queue.usage(), kind, kinds),
                 fair, steady, std::exchange(note, "")});
    }
    if (!path.empty()) table.Add({path, "-", "-", "-", "-", note});
  }
  return table.Render();
}

std::string PlannedApps(const char* verb, int64_t all, const Messages<v1::AppPlan>& apps,
                        const KindTable& kinds) {
  if (all == 0) return absl::StrCat("Nothing would ", verb, ".\n");
  Table table({{"ID", kNumber},
               {"APP", kText},
               {"QUEUE", kText},
               {"USER", kText},
               {"ALLOCATIONS", kNumber},
               {"RESOURCES", kText},
               {"WHEN", kText}});
  for (int i = 0; i < std::min(apps.size(), kMostPlannedAppsShown); ++i) {
    const v1::AppPlan& app = apps[i];
    const double after = std::round(app.after_seconds());
    table.Add({absl::StrCat(app.app_id()), app.app(), app.queue(), app.user(),
               absl::StrCat(app.allocations()), kinds.Format(ToMap(app.resources())),
               absl::StrCat(after == 0 ? "at once" : "after " + Seconds(after),
                            app.reason().empty() ? "" : ", ", app.reason())});
  }
  std::string text =
      absl::StrCat(Counted(all, "allocation"), " would ", verb, ":\n", table.Render());
  if (apps.size() > kMostPlannedAppsShown)
    absl::StrAppend(&text, "and ", apps.size() - kMostPlannedAppsShown,
                    " more apps; see -o json\n");
  return text;
}

std::string PlanView(const v1::PlanConfigResponse& plan, const KindTable& kinds) {
  std::string text = plan.differences().empty() ? "No setting changes.\n" : "";
  for (const std::string& line : plan.differences()) absl::StrAppend(&text, Printable(line), "\n");
  absl::StrAppend(&text, "\n",
                  plan.queues().empty() ? "No share changes.\n" : SharesTable(plan.queues(), kinds),
                  "\n", PlannedApps("start", plan.started(), plan.starts(), kinds), "\n",
                  PlannedApps("be preempted", plan.preempted(), plan.preemptions(), kinds));
  return text;
}

absl::Status PlanFile(const PlanFlags& flags) {
  v1::PlanConfigRequest request;
  ASSIGN_OR_RETURN(*request.mutable_file(), ReadQueueFileToSend(flags.file));
  ASSIGN_OR_RETURN(const Config config, ParseQueueFile(request.file(), flags.file));
  for (const std::string& warning : Warnings(config))
    std::cerr << "warning: " << Printable(warning) << "\n";
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  ASSIGN_OR_RETURN(const auto plan, client.Call<v1::PlanConfigResponse>(request));
  flags.output.Print(plan, [&] { return PlanView(plan, kinds); });
  std::cout.flush();
  if (plan.truncated()) std::cerr << "note: the lists are cut short; the totals are whole\n";
  std::cerr << "Nothing was changed. To apply it, copy it over the daemon's --config and run "
               "`fairshare config reload`; on etcd, `fairshare config reload --file`.\n";
  return absl::OkStatus();
}

}  // namespace

void AddConfigPlan(CliCommand& config_group) {
  const auto flags = std::make_shared<PlanFlags>();
  CliCommand command =
      config_group.Add("plan", "Say what a reload of this queue file would do, and change nothing",
                       {"fairshare config plan new-queues.yaml"});
  command.Argument("FILE", flags->file, "The queue file to try");
  flags->AddTo(command);
  command.Run([flags] { return PlanFile(*flags); });
}

}  // namespace fairshare
