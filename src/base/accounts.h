// The Unix accounts of this machine. Thread-safe.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace fairshare {

struct UnixAccount {
  // Debian's and most other systems' range for people.
  bool is_ordinary() const { return user >= 1000 && user != 65'534; }

  std::string name;
  uid_t user = 0;
  gid_t group = 0;
  std::string home;
  std::string shell;
};

std::optional<UnixAccount> FindAccount(const std::string& name);
std::optional<UnixAccount> FindAccount(uid_t user);
// Its own group comes first.
std::vector<gid_t> GroupsOf(const UnixAccount& account);
// Empty if it has none.
std::string GroupName(gid_t group);

}  // namespace fairshare
