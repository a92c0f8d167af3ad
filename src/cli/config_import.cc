#include <iostream>

#include "base/files.h"
#include "base/status.h"
#include "cli/commands.h"
#include "config/import/import.h"
#include "resources/kind_table.h"

namespace fairshare {
namespace {

struct ImportFlags {
  SourceFile file;
  ImportOptions options;
};

absl::Status RunImport(ImportFlags& flags) {
  ASSIGN_OR_RETURN(flags.file.text, ReadFile(flags.file.name));
  for (SourceFile* const other : {&flags.options.yarn_site, &flags.options.slurm_conf}) {
    if (other->name.empty()) continue;
    ASSIGN_OR_RETURN(other->text, ReadFile(other->name));
  }
  ASSIGN_OR_RETURN(const Imported imported, Import(flags.file, flags.options));
  for (const std::string& warning : imported.warnings) std::cerr << "warning: " + warning + "\n";
  std::cout << imported.queue_file;
  return absl::OkStatus();
}

}  // namespace

void AddConfigImport(CliCommand& config_group) {
  const auto flags = std::make_shared<ImportFlags>();
  ImportOptions& options = flags->options;
  config_group
      .Add("import", "Print the queue file that matches the files of Slurm, YARN or YuniKorn",
           {"fairshare config import cluster.cfg --slurm-conf slurm.conf > queues.yaml",
            "fairshare config import fair-scheduler.xml --yarn-site yarn-site.xml > queues.yaml",
            "fairshare config import yunikorn-configs.yaml --capacity cpu=800,memory=4Ti > "
            "queues.yaml"})
      .Argument("FILE", flags->file.name,
                "What `sacctmgr dump` wrote, slurm.conf, fair-scheduler.xml, or YuniKorn's "
                "queues.yaml, ConfigMap or Helm values")
      .Option("--slurm-conf", "FILE", options.slurm_conf.name,
              "Slurm: slurm.conf, beside the dump, for time limits, history and nodes")
      .Option("--yarn-site", "FILE", options.yarn_site.name,
              "YARN: yarn-site.xml, for preemption, placement and the largest container")
      .Flag("--no-default-queue", options.no_default_queue,
            "YARN: add no root.default, as in Hadoop 3.4 and later")
      .Option("--partition", "NAME", options.partition,
              "YuniKorn: the partition, if not the one named default")
      .Option("--capacity", "KIND=N,...",
              Into(options.capacity,
                   [](const std::string& text) { return KindTable().ParseList(text); }),
              "YuniKorn: the cluster's size, which weighs queues with no guarantee or max")
      .Run([flags] { return RunImport(*flags); });
}

}  // namespace fairshare
