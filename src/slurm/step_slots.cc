#include "slurm/step_slots.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace fairshare::slurm {

namespace {

constexpr off_t kSlotsOfKind = 1 << 20;

off_t FirstSlotOf(size_t member) { return static_cast<off_t>(member) * 2 * kSlotsOfKind; }

}  // namespace

StepSlots::StepSlots(const std::string& directory)
    : file_(directory.empty() ? -1
                              : open((directory + "/.steps").c_str(),
                                     O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR)) {}

int StepSlots::NextStepId() const {
  return write(file_.get(), "+", 1) == 1 ? static_cast<int>(lseek(file_.get(), 0, SEEK_CUR)) - 1
                                         : 0;
}

bool StepSlots::Lock(int kind, off_t start, off_t length) const {
  struct flock range{.l_type = static_cast<int16_t>(kind),
                     .l_whence = SEEK_SET,
                     .l_start = start,
                     .l_len = length};
  return file_.get() < 0 || fcntl(file_.get(), F_OFD_SETLK, &range) == 0;
}

std::optional<std::vector<int>> StepSlots::Take(size_t member, bool of_gpus, int wanted,
                                                int existing) const {
  std::vector<int> taken;
  for (int slot = 0; slot < existing && std::ssize(taken) < wanted; ++slot) {
    if (Lock(F_WRLCK, FirstSlotOf(member) + (of_gpus ? kSlotsOfKind : 0) + slot, 1))
      taken.push_back(slot);
  }
  if (std::ssize(taken) == wanted) return taken;
  Release(member);
  return std::nullopt;
}

void StepSlots::Release(size_t member) const {
  Lock(F_UNLCK, FirstSlotOf(member), 2 * kSlotsOfKind);
}

}  // namespace fairshare::slurm
