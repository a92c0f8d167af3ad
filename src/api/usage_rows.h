// A usage report as rows of text, for tables and CSV.
#pragma once

#include <string>
#include <vector>

#include "fairshare/v1/report.pb.h"
#include "resources/kind_table.h"

namespace fairshare {

using TextRows = std::vector<std::vector<std::string>>;  // The first has the headings.

// Its keys, the allocations and each kind. Unless it is for CSV, the last row is the total.
TextRows UsageRows(const v1::UsageReport& report, const KindTable& kinds, bool for_csv);
// The first `text_columns` hold text, and the rest numbers.
std::string ToCsv(const TextRows& rows, size_t text_columns);
bool InBytes(const KindTable& kinds, const std::string& name);

}  // namespace fairshare
