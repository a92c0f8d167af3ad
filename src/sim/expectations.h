// Checks a scenario's expectations against the final state.
#pragma once

#include "fairshare/v1/report.pb.h"
#include "sim/scenario.h"

namespace fairshare {

// Adds a result for each expectation to the report.
void CheckExpectations(const Scenario& scenario, v1::Report& report);

}  // namespace fairshare
