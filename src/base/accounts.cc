#include "base/accounts.h"

#include <grp.h>
#include <pwd.h>

#include <cerrno>

namespace fairshare {

namespace {

constexpr size_t kEntryBytes = size_t{1} << 14;

std::optional<UnixAccount> ToAccount(const passwd* entry) {
  if (entry == nullptr) return std::nullopt;
  return UnixAccount{entry->pw_name, entry->pw_uid, entry->pw_gid, entry->pw_dir, entry->pw_shell};
}

}  // namespace

std::optional<UnixAccount> FindAccount(const std::string& name) {
  std::string space(kEntryBytes, '\0');
  passwd entry{};
  passwd* found = nullptr;
  getpwnam_r(name.c_str(), &entry, space.data(), space.size(), &found);
  // Some directories match in any letter case, where tokens do not.
  return found != nullptr && name == found->pw_name ? ToAccount(found) : std::nullopt;
}

std::optional<UnixAccount> FindAccount(uid_t user) {
  std::string space(kEntryBytes, '\0');
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(user, &entry, space.data(), space.size(), &found);
  return ToAccount(found);
}

std::vector<gid_t> GroupsOf(const UnixAccount& account) {
  int count = 32;
  std::vector<gid_t> groups(count);
  while (getgrouplist(account.name.c_str(), account.group, groups.data(), &count) < 0)
    groups.resize(count);
  groups.resize(count);
  return groups;
}

std::string GroupName(gid_t group) {
  // The entry lists every member.
  std::string space(kEntryBytes, '\0');
  struct group entry{};
  struct group* found = nullptr;
  while (getgrgid_r(group, &entry, space.data(), space.size(), &found) == ERANGE)
    space.resize(2 * space.size());
  return found == nullptr ? "" : found->gr_name;
}

}  // namespace fairshare
