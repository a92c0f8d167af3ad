#include "config/import/access.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/limits.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

void AppendNew(const std::vector<std::string>& names, std::vector<std::string>& list) {
  absl::flat_hash_set<std::string> seen(list.begin(), list.end());
  for (const std::string& name : names) {
    if (seen.insert(name).second) list.push_back(name);
  }
}

}  // namespace

bool IsListable(const std::string& name) {
  return CheckName("", name).ok() && name != "*" && name != "{user}" &&
         !absl::StrContains(name, ',') && absl::StripAsciiWhitespace(name) == name;
}

AccessList ToAccessList(const PeerAcl& acl, int line, ImportNotes& notes) {
  if (acl.everybody) return {.users = {"*"}};
  const auto listable = [&](std::vector<std::string> names) {
    std::erase_if(names, [&](const std::string& name) {
      if (IsListable(name)) return false;
      notes.Add(line, Quoted(name), " is left out of the list, as it cannot be a plain name here");
      return true;
    });
    return names;
  };
  return {.users = listable(acl.users), .groups = listable(acl.groups)};
}

SubmitLists::Admitted SubmitLists::SetRoot(const AccessList& own, DraftQueue& root) {
  if (own.Has("", {})) return nullptr;
  root.settings.submit = own;
  return std::make_shared<const AccessList>(own);
}

SubmitLists::Admitted SubmitLists::Add(const Admitted& above, const AccessList& own, int line,
                                       DraftQueue& queue) {
  if (own == AccessList() || !status().ok()) return above;
  if (own.Has("", {})) {
    if (above != nullptr) queue.settings.submit = own;
    return nullptr;
  }
  if (above == nullptr) {
    queue.notes.Add(line, "its submit list (users [", absl::StrJoin(own.users, ", "), "], groups [",
                    absl::StrJoin(own.groups, ", "),
                    "]) kept nobody out, as the queue is open to all from above; to enforce it, "
                    "add it as `submit`");
    return nullptr;
  }
  AccessList all = *above;
  AppendNew(own.users, all.users);
  AppendNew(own.groups, all.groups);
  for (const auto* const names : {&all.users, &all.groups}) {
    for (const std::string& name : *names) bytes_ += name.size() + 2;
  }
  if (all == *above) return above;
  queue.settings.submit = all;
  return std::make_shared<const AccessList>(std::move(all));
}

absl::Status SubmitLists::status() const {
  if (bytes_ <= limits::kFileBytes) return absl::OkStatus();
  return Invalid(
      "each submit list must repeat those above it, and together they pass the limit of ",
      limits::kFileBytes >> 20, " MiB; use groups");
}

}  // namespace fairshare
