// Whose an allocation is, as noted in its directory.
#pragma once

#include <fstream>
#include <optional>
#include <string>
#include <vector>

namespace fairshare {

struct Owner {
  static std::optional<Owner> Read(const std::string& directory) {
    std::ifstream file(directory + "/owner");
    Owner owner;
    if (!std::getline(file, owner.name) || !(file >> owner.user >> owner.group))
      return std::nullopt;
    for (int64_t group = 0; file >> group;) owner.groups.push_back(group);
    return owner;
  }

  bool Write(const std::string& directory) const {
    std::ofstream file(directory + "/owner");
    file << name << '\n' << user << ' ' << group;
    for (const int64_t other : groups) file << ' ' << other;
    return static_cast<bool>(file << std::flush);
  }

  std::string name;
  int64_t user = -1;  // -1 is the agent's own account.
  int64_t group = -1;
  std::vector<int64_t> groups;
};

}  // namespace fairshare
