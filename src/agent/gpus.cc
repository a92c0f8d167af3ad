#include "agent/gpus.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <pugixml.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "agent/process.h"
#include "base/files.h"
#include "base/text.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

constexpr absl::Duration kPatienceForDriver = absl::Seconds(30);

std::vector<std::string> LinesOf(const std::string& text) {
  return absl::StrSplit(text, '\n', absl::SkipWhitespace());
}

bool IsNumber(absl::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isdigit);
}

std::vector<Gpu> ListWholeGpus() {
  const absl::StatusOr<std::string> list = OutputOf(
      {"nvidia-smi", "--query-gpu=index,name", "--format=csv,noheader"}, kPatienceForDriver);
  if (absl::IsFailedPrecondition(list.status()))
    spdlog::warn("no GPUs are offered, as nvidia-smi failed: {}",
                 Printable(list.status().message()));
  std::vector<Gpu> gpus;
  for (const std::string& line : LinesOf(list.value_or(""))) {
    const std::pair<std::string, std::string> gpu = absl::StrSplit(line, absl::MaxSplits(", ", 1));
    if (IsNumber(gpu.first))
      gpus.push_back(
          {.id = gpu.first, .model = std::string(absl::StripAsciiWhitespace(gpu.second))});
  }
  return gpus;
}

// Only `nvidia-smi -L` has their UUIDs and profiles. It also gives the whole GPUs theirs.
std::map<std::string, std::vector<Gpu>> ListInstances(std::vector<Gpu>& gpus) {
  static const RE2 kWhole(R"(^GPU (\d+): .*\(UUID: ([^)]+)\))");
  static const RE2 kInstance(R"(^\s+MIG (\S+)\s+Device\s+\d+: \(UUID: ([^)]+)\))");
  std::map<std::string, std::vector<Gpu>> instances;
  auto parent = gpus.end();
  for (const std::string& line :
       LinesOf(OutputOf({"nvidia-smi", "-L"}, kPatienceForDriver).value_or(""))) {
    std::string name;
    std::string uuid;
    if (RE2::PartialMatch(line, kWhole, &name, &uuid)) {
      parent = std::ranges::find(gpus, name, &Gpu::id);
      if (parent != gpus.end()) parent->uuid = uuid;
    } else if (parent != gpus.end() && RE2::PartialMatch(line, kInstance, &name, &uuid)) {
      instances[parent->id].push_back({uuid, uuid, absl::StrCat(parent->model, " MIG ", name)});
    }
  }
  return instances;
}

// From "gpu0/gi3/access" to the file that grants it.
std::map<std::string, std::string> CapabilityFiles() {
  std::map<std::string, std::string> files;
  for (const std::string& line :
       LinesOf(ReadFile("/proc/driver/nvidia-caps/mig-minors").value_or(""))) {
    const std::pair<std::string, std::string> sides = absl::StrSplit(line, ' ');
    files[sides.first] = "/dev/nvidia-caps/nvidia-cap" + sides.second;
  }
  return files;
}

// The number in a device file's name need not be the GPU's index.
std::vector<Gpu> ListGpus() {
  std::vector<Gpu> wholes = ListWholeGpus();
  if (wholes.empty()) return {};
  std::map<std::string, std::vector<Gpu>> instances = ListInstances(wholes);
  const std::map<std::string, std::string> capabilities = CapabilityFiles();
  pugi::xml_document report;
  report.load_string(OutputOf({"nvidia-smi", "-q", "-x"}, kPatienceForDriver).value_or("").c_str());
  std::vector<Gpu> gpus;
  for (Gpu& whole : wholes) {
    const pugi::xml_node details = report.document_element().find_child([&](pugi::xml_node gpu) {
      return !whole.uuid.empty() && whole.uuid == gpu.child_value("uuid");
    });
    const std::string minor = IsNumber(details.child_value("minor_number"))
                                  ? details.child_value("minor_number")
                                  : whole.id;
    whole.files = {"/dev/nvidia" + minor};
    // In MIG mode a GPU can run nothing as a whole.
    if (instances[whole.id].empty() &&
        absl::string_view(details.child("mig_mode").child_value("current_mig")) != "Enabled")
      gpus.push_back(whole);
    pugi::xml_node device = details.child("mig_devices").child("mig_device");
    for (Gpu& instance : instances[whole.id]) {
      instance.files = whole.files;
      const std::string slice =
          absl::StrCat("gpu", minor, "/gi", device.child_value("gpu_instance_id"));
      for (const std::string& path :
           {slice, absl::StrCat(slice, "/ci", device.child_value("compute_instance_id"))}) {
        if (const auto file = capabilities.find(path + "/access"); file != capabilities.end())
          instance.files.push_back(file->second);
      }
      gpus.push_back(instance);
      device = device.next_sibling("mig_device");
    }
  }
  return gpus;
}

}  // namespace

Gpus Gpus::Find() {
  Gpus gpus;
  gpus.listed_ = ListGpus();
  for (const Gpu& gpu : gpus.listed_) gpus.files_.insert(gpu.files.begin(), gpu.files.end());
  std::error_code ignored;
  for (const std::filesystem::directory_entry& entry :
       std::filesystem::directory_iterator("/dev", ignored)) {
    const std::string name = entry.path().filename();
    if (name.starts_with("nvidia") && IsNumber(name.substr(std::string_view("nvidia").size())))
      gpus.files_.insert(entry.path());
  }
  std::erase_if(gpus.files_, [](const std::string& file) { return !Exists(file); });
  gpus.can_hide_ =
      !gpus.files_.empty() && OutputOf({SupervisorPath(), "--try-hiding"}, kPatienceForDriver).ok();
  return gpus;
}

const Gpu* Gpus::Named(const std::string& name) const {
  const auto found = std::ranges::find_if(
      listed_, [&](const Gpu& gpu) { return gpu.id == name || gpu.uuid == name; });
  return found == listed_.end() ? nullptr : &*found;
}

// Empty if there is no telling.
std::vector<std::string> Gpus::FilesOf(const std::string& name) const {
  if (const Gpu* const gpu = Named(name)) return gpu->files;
  return IsNumber(name) ? std::vector{"/dev/nvidia" + name} : std::vector<std::string>();
}

GpuView Gpus::ViewFor(const std::vector<std::string>& own,
                      const std::vector<std::string>& shared) const {
  GpuView view{.names = own};
  if (!can_hide_) return view;
  std::set<std::string> visible(shared.begin(), shared.end());
  visible.insert(own.begin(), own.end());
  std::set<std::string> hidden = files_;
  for (const std::string& name : visible) {
    if (FilesOf(name).empty()) return view;
    for (const std::string& file : FilesOf(name)) hidden.erase(file);
  }
  view.hidden_files.assign(hidden.begin(), hidden.end());
  if (hidden.empty()) return view;
  // CUDA numbers only those that it can open.
  for (std::string& name : view.names) {
    if (!IsNumber(name)) continue;
    name = absl::StrCat(std::ranges::count_if(visible, [&](const std::string& other) {
      return IsNumber(other) && std::pair(other.size(), other) < std::pair(name.size(), name);
    }));
  }
  return view;
}

std::string Gpus::remark() const {
  return files_.empty() || can_hide_
             ? ""
             : "commands can open every GPU, as the agent may not make a mount namespace";
}

}  // namespace fairshare
