// How queues and users fared over a run, or over two, as tables.
#pragma once

#include <string>

#include "fairshare/v1/report.pb.h"
#include "resources/kind_table.h"

namespace fairshare {

std::string ExperienceView(const v1::Report& report, const KindTable& kinds);
std::string ComparisonView(const v1::Comparison& comparison, const KindTable& kinds);

}  // namespace fairshare
