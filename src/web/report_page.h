// `--report`: a run as one HTML file that needs nothing else, drawn by the status page's own code.
#pragma once

#include <string>

#include "absl/status/status.h"
#include "fairshare/v1/report.pb.h"
#include "resources/kind_table.h"

namespace fairshare {

// The runs must have their timelines.
absl::Status WriteReportPage(const std::string& path, const std::string& title,
                             const v1::Report& report, const KindTable& kinds);
absl::Status WriteReportPage(const std::string& path, const std::string& title,
                             const v1::Comparison& comparison, const KindTable& kinds);

}  // namespace fairshare
