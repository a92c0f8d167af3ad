// Reads one rule of `routing`.
#pragma once

#include <array>
#include <utility>

#include "config/yaml_value.h"
#include "scheduler/model/config.h"

namespace fairshare {

inline constexpr auto kPatternKeys =
    std::to_array<std::pair<const char*, Pattern RuleCondition::*>>(
        {{"user_like", &RuleCondition::user_like},
         {"group_like", &RuleCondition::group_like},
         {"requested_like", &RuleCondition::requested_like}});

RoutingRule ReadRoutingRule(const YamlValue& item);

// A rule's `to`.
absl::StatusOr<std::string> ParseTarget(const std::string& text);
absl::StatusOr<Pattern> ParsePattern(const std::string& text);

}  // namespace fairshare
