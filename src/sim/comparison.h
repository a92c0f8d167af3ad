// Sets two runs of one workload side by side, and says who gains and who loses.
#pragma once

#include "fairshare/v1/report.pb.h"
#include "resources/kind_table.h"

namespace fairshare {

// Fills `queues` and `users` from `base` and `other`, which an Observer has followed.
void Compare(const KindTable& kinds, v1::Comparison& comparison);

}  // namespace fairshare
