// Random queue trees, nodes and apps for property tests.
#pragma once

#include <string>
#include <vector>

#include "scheduler/model/specs.h"
#include "support/dice.h"

namespace fairshare {

inline constexpr double kGi = 1 << 30;

// Up to three levels, with weights, mins, maxes and every policy. Appends the leaves' paths.
Config RandomConfig(Dice& dice, std::vector<std::string>& leaves);
// Adds limits of every kind, and sometimes history.
void AddRandomLimits(Dice& dice, QueueSpec& queue);
// Sets triggers, grace and protections here and there.
void AddRandomContention(Dice& dice, QueueSpec& queue, ContentionRules inherited = {});
// Ports, volumes and reservations.
void AddRandomHeavy(Dice& dice, const std::vector<std::string>& leaves, NodeSpec& node);
// Gangs and time limits. With `heavy` also fractions of GPUs, ports, volumes, spreading and
// preferences.
void AddRandomPlacement(Dice& dice, bool heavy, RequestSpec& request);
NodeSpec RandomNode(Dice& dice, const std::string& name);
RequestSpec RandomRequest(Dice& dice, const std::string& name);
AppSpec RandomApp(Dice& dice, const std::vector<std::string>& leaves);

}  // namespace fairshare
