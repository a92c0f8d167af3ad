// The peers' access lists as ours.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "config/import/draft.h"

namespace fairshare {

// Names in it are literal.
struct PeerAcl {
  bool everybody = false;
  std::vector<std::string> users;
  std::vector<std::string> groups;
};

// False for names that cannot be written, or that would mean more here.
bool IsListable(const std::string& name);

// Leaves those out, with a note.
AccessList ToAccessList(const PeerAcl& acl, int line, ImportNotes& notes);

// Both peers admit whoever the queue or any ancestor admits, while here the nearest list decides.
// So each list repeats the names above it.
class SubmitLists {
 public:
  // Who may submit to a queue. Null is everybody.
  using Admitted = std::shared_ptr<const AccessList>;

  // Each of these sets the queue's list.
  static Admitted SetRoot(const AccessList& own, DraftQueue& root);
  Admitted Add(const Admitted& above, const AccessList& own, int line, DraftQueue& queue);

  // Fails if the lists have outgrown a queue file.
  absl::Status status() const;

 private:
  size_t bytes_ = 0;
};

}  // namespace fairshare
