// Reads a journal back into facts.
#pragma once

#include <vector>

#include "fairshare/store/v1/records.pb.h"
#include "scheduler/commands/restore.h"
#include "store/journal.h"

namespace fairshare {

struct Stored {
  Facts facts;
  std::vector<store::v1::Token> tokens;
  std::vector<store::v1::Person> people;
  std::string signing_key;
  bool is_backup = false;
  std::optional<store::v1::QueueFile> queue_file;
};

absl::StatusOr<Stored> LoadStored(Journal& journal);
// From any source of records.
absl::StatusOr<Stored> ReadStored(absl::FunctionRef<absl::Status(Journal::RecordVisitor)> read);

}  // namespace fairshare
