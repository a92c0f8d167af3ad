// A queue file that is accepted gives a core that works, whether it starts with it or reloads it.
// So does the queue file that is made of any file that an importer accepts.
#include "absl/strings/match.h"
#include "config/import/import.h"
#include "config/queue_file.h"
#include "config/review.h"
#include "fuzz/promises.h"
#include "fuzz/targets.h"

namespace fairshare::fuzz {
namespace {

// An app for each leaf, one for routing to place, and a node that is too small for them all.
absl::Status Load(Scheduler& core) {
  constexpr size_t kMostApps = 8;
  std::vector<std::string> paths = {""};
  for (const auto& queue : core.view().tree.queues()) {
    if (queue->is_leaf() && paths.size() < kMostApps) paths.push_back(queue->path);
  }
  RETURN_IF_ERROR(core.Register(
      {{.node = {.name = "n", .capacity = {{"cpu", 4}, {"memory", 8 << 20}, {"gpu", 1}}}}}));
  for (const std::string& path : paths) {
    const AppSpec app{.settings = {.name = "job", .user = "ana", .groups = {"lab"}},
                      .queue = path,
                      .requests = {{.name = "r", .number = 3}}};
    RETURN_IF_ERROR(CheckRefusal(core.Submit(app).status()));
    core.AdvanceTo(core.view().now + absl::Minutes(10));
    RETURN_IF_ERROR(Settle(core, absl::OkStatus));
  }
  return CheckAudit(core.view());
}

absl::Status TryImport(const SourceFile& file, const ImportOptions& options) {
  const absl::StatusOr<Imported> imported = Import(file, options);
  if (!imported.ok()) {
    // The importer checks its own output, and this refusal would blame the user for a fault in it.
    // Other refusals may quote these words from the input, but never start with them.
    if (absl::StartsWith(imported.status().message(),
                         file.name + ": the queue file made from it would be refused"))
      return imported.status();
    return CheckRefusal(imported.status());
  }
  for (const std::string& line : imported->warnings) RETURN_IF_ERROR(CheckPrintable(line));
  RETURN_IF_ERROR(CheckPrintable(imported->queue_file));
  RETURN_IF_ERROR(ParseQueueFile(imported->queue_file).status());
  return TryQueueFile(imported->queue_file);
}

}  // namespace

absl::Status TryQueueFile(const std::string& input) {
  const absl::StatusOr<Config> config = ParseQueueFile(input);
  if (!config.ok()) return CheckRefusal(config.status());
  for (const std::string& line : Warnings(*config)) RETURN_IF_ERROR(CheckPrintable(line));
  for (const std::string& line : Differences(DefaultConfig(), *config))
    RETURN_IF_ERROR(CheckPrintable(line));
  RETURN_IF_ERROR(Promise(Differences(*config, *config).empty(), "it differs from itself"));

  Scheduler core(*config);
  RETURN_IF_ERROR(Load(core));
  core.RenewShares();
  RETURN_IF_ERROR(AskEverything(core.view()));
  for (const Config& next : {DefaultConfig(), *config}) {
    RETURN_IF_ERROR(CheckRefusal(core.Reload(next)));
    RETURN_IF_ERROR(Settle(core, absl::OkStatus));
    RETURN_IF_ERROR(CheckAudit(core.view()));
  }
  return CheckWindsDown(core);
}

// The input may go on with a yarn-site.xml.
absl::Status TryYarn(const std::string& input) {
  const size_t site = input.find("<configuration>");
  ImportOptions options{.no_default_queue = input.size() % 2 == 1};
  if (site != std::string::npos) options.yarn_site = {"yarn-site.xml", input.substr(site)};
  return TryImport({"fair-scheduler.xml", input.substr(0, site)}, options);
}

absl::Status TryYunikorn(const std::string& input) {
  ImportOptions options;
  if (input.size() % 2 == 1) options.capacity = {{"cpu", 100}, {"memory", 1e12}};
  return TryImport({"yunikorn.yaml", input}, options);
}

}  // namespace fairshare::fuzz
