// Reads a scenario's `expect` list.
#pragma once

#include <vector>

#include "config/yaml_value.h"
#include "sim/name_index.h"
#include "sim/scenario.h"

namespace fairshare {

std::vector<Expectation> ReadExpectations(const YamlValue& list, const KindTable& kinds,
                                          const NameIndex& apps, const NameIndex& nodes);

}  // namespace fairshare
