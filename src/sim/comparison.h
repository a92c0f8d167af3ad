// Sets two runs of one workload side by side, and says who gains and who loses.
#pragma once

#include "fairshare/v1/report.pb.h"
#include "resources/kind_table.h"
#include "sim/observer.h"

namespace fairshare {

// Fills all but the names of the files. The figures of both cover the time of the longer run, or
// one queue's means would fall because another lengthened the run.
void Compare(const KindTable& kinds, ObservedRun base, ObservedRun other,
             v1::Comparison& comparison);

}  // namespace fairshare
