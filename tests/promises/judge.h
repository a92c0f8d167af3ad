// What each party of a lab is due, worked out from the lab's description alone.
#pragma once

#include <vector>

#include "promises/lab.h"

namespace fairshare {

// In units, by the party's place.
std::vector<double> DueOf(const Lab& lab);

}  // namespace fairshare
