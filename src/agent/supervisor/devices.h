// Keeps a command from the GPUs of others.
#pragma once

#include <string>
#include <vector>

namespace fairshare::supervisor {

// From now on, neither this process nor what it starts can open them. The rest of the machine sees
// no change. On failure errno says why.
bool HideDevices(const std::vector<std::string>& paths);

}  // namespace fairshare::supervisor
