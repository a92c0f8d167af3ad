// The latest value of every record, kept in memory and in step with a journal that another process
// writes. A takeover then has only the last few batches to read. For one thread.
#pragma once

#include <string>

#include "absl/container/flat_hash_map.h"
#include "store/loader.h"

namespace fairshare {

class Replica {
 public:
  explicit Replica(Journal& journal) : journal_(journal) {}

  // While another process writes, it may fail through no fault of the store's.
  absl::Status CatchUp();
  // Leaves the replica empty.
  absl::StatusOr<Stored> Take();

  bool has_new_tokens() const { return has_new_tokens_; }
  // Only the tokens and the signing key.
  absl::StatusOr<Stored> ReadTokens();

 private:
  using Records = absl::flat_hash_map<RecordKey, std::string>;

  absl::Status Apply(const RecordKey& key, std::optional<absl::string_view> value);

  Journal& journal_;
  bool in_step_ = false;
  bool has_new_tokens_ = false;
  Records tokens_;
  Records others_;
};

}  // namespace fairshare
