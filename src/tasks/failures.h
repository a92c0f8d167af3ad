// How a member's tasks have failed.
#pragma once

#include <map>
#include <set>
#include <string>

namespace fairshare {

// Their ranks, by the status as `wait` gives it.
using Failures = std::map<int, std::set<int>>;

// The status of those that ended worst, or 0.
int WorstOf(const Failures& failures);
// Writes "PREFIX: tasks 0-2: Segmentation fault" and the like to standard error.
void ReportFailures(const std::string& prefix, const Failures& failures);

}  // namespace fairshare
