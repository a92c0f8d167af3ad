// The NVIDIA GPUs and MIG instances of this machine, and which of their files a command may open.
#pragma once

#include <set>
#include <string>
#include <vector>

namespace fairshare {

struct Gpu {
  std::string id;  // Its index as nvidia-smi has it, or the UUID of a MIG instance.
  std::string uuid;
  std::string model;
  std::vector<std::string> files;
};

// What a command sees of them.
struct GpuView {
  std::vector<std::string> hidden_files;
  std::vector<std::string> names;  // For CUDA_VISIBLE_DEVICES.
};

class Gpus {
 public:
  static Gpus Find();

  // In the order of the PCI bus.
  const std::vector<Gpu>& listed() const { return listed_; }
  // By id or UUID. Null if it is not known.
  const Gpu* Named(const std::string& name) const;
  // `shared` are those of other members of its gang.
  GpuView ViewFor(const std::vector<std::string>& own,
                  const std::vector<std::string>& shared) const;
  // What cannot be enforced, or "".
  std::string remark() const;

 private:
  std::vector<std::string> FilesOf(const std::string& name) const;

  std::vector<Gpu> listed_;
  std::set<std::string> files_;
  bool can_hide_ = false;
};

}  // namespace fairshare
