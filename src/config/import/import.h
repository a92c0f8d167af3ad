// Turns the files of YARN, YuniKorn or Slurm into a queue file.
// docs/coming-from-yarn.md, docs/coming-from-yunikorn.md and docs/slurm.md give the mappings.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "resources/amounts.h"

namespace fairshare {

struct SourceFile {
  std::string name;
  std::string text;
};

// What the peer's file does not say.
struct ImportOptions {
  // For YARN.
  SourceFile yarn_site;           // Not given if it has no name.
  bool no_default_queue = false;  // As from Hadoop 3.4.
  // For YuniKorn.
  std::string partition;
  NamedAmounts capacity;  // The cluster's.
  // For Slurm.
  SourceFile slurm_conf;
};

struct Imported {
  std::string queue_file;
  std::vector<std::string> warnings;  // Printable, as "file:line: text".
};

// The error has a line for each reason why the peer would not load the file.
absl::StatusOr<Imported> Import(const SourceFile& file, const ImportOptions& options = {});

}  // namespace fairshare
