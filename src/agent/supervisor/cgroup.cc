#include "agent/supervisor/cgroup.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace fairshare::supervisor {

bool WriteSetting(const std::string& path, const std::string& text) {
  const int file = open(path.c_str(), O_WRONLY | O_CLOEXEC);
  const bool written = file >= 0 && write(file, text.data(), text.size()) >= 0;
  close(file);
  return written;
}

std::string ReadSetting(const std::string& path) {
  std::array<char, 1024> text{};
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  const ssize_t size = read(file, text.data(), text.size());
  close(file);
  return {text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

void SetLimits(const std::string& cgroup, int64_t memory_bytes, int64_t cpu_thousandths) {
  if (memory_bytes > 0 && WriteSetting(cgroup + "/memory.max", std::to_string(memory_bytes))) {
    WriteSetting(cgroup + "/memory.swap.max", "0");
    WriteSetting(cgroup + "/memory.oom.group", "1");
  }
  // Microseconds in each 100,000. The kernel takes no fewer than 1,000.
  if (cpu_thousandths > 0)
    WriteSetting(cgroup + "/cpu.max",
                 std::to_string(std::max<int64_t>(cpu_thousandths * 100, 1000)) + " 100000");
}

}  // namespace fairshare::supervisor
