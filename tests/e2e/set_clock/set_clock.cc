// Preloaded into a program, this moves its wall clock by the seconds in CLOCK_OFFSET_FILE. It never
// allocates: libfaketime does, and deadlocks when jemalloc reads the clock as it starts.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <ctime>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved names.
extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, now));
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  const char* const path = std::getenv("CLOCK_OFFSET_FILE");
  if (clock != CLOCK_REALTIME || path == nullptr) return result;
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return result;
  std::array<char, 32> text{};
  if (read(file, text.data(), text.size() - 1) > 0)
    now->tv_sec += std::strtol(text.data(), nullptr, 10);
  close(file);
  return result;
}
