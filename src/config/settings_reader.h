// Reads the keys of one queue, other than its name and its children.
#pragma once

#include "config/yaml_value.h"
#include "scheduler/model/config.h"

namespace fairshare {

// `settings` comes with what it inherits.
void ReadSettings(const YamlValue& queue, const KindTable& kinds, QueueSettings& settings);

// The keys that ReadSettings reads, but for `child_template`.
YamlKeys SettingsKeys();

// The `users` and `groups` of a map.
AccessList ReadNames(const YamlValue& value);

}  // namespace fairshare
