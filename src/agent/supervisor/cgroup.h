// The files of one cgroup, in version 2. The agent and its supervisors share this.
#pragma once

#include <cstdint>
#include <string>

namespace fairshare::supervisor {

// For the small files of the kernel.
bool WriteSetting(const std::string& path, const std::string& text);
std::string ReadSetting(const std::string& path);

// As far as its controllers allow. 0 is no limit.
void SetLimits(const std::string& cgroup, int64_t memory_bytes, int64_t cpu_thousandths);

}  // namespace fairshare::supervisor
