#include "store/replica.h"

namespace fairshare {
namespace {

template <typename... Maps>
absl::StatusOr<Stored> StoredIn(const Maps&... maps) {
  return ReadStored([&](Journal::RecordVisitor take) {
    for (const auto* const records : {&maps...}) {
      for (const auto& [key, value] : *records) RETURN_IF_ERROR(take(key, value));
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status Replica::Apply(const RecordKey& key, std::optional<absl::string_view> value) {
  if (IsArchived(key.kind)) return absl::OkStatus();
  const bool of_tokens = IsOfAccess(key.kind);
  has_new_tokens_ |= of_tokens;
  Records& records = of_tokens ? tokens_ : others_;
  if (value) {
    records[key].assign(value->data(), value->size());
  } else {
    records.erase(key);
  }
  return absl::OkStatus();
}

absl::Status Replica::CatchUp() {
  const auto apply = [&](const RecordKey& key, std::optional<absl::string_view> value) {
    return Apply(key, value);
  };
  if (in_step_) {
    absl::Status status = journal_.Follow(apply);
    // What it has applied can be applied again, so an outage need not cost it what it has.
    if (status.ok() || absl::IsUnavailable(status)) return status;
  }
  tokens_.clear();
  others_.clear();
  absl::Status status = journal_.Load(apply);
  in_step_ = status.ok();
  return status;
}

absl::StatusOr<Stored> Replica::Take() {
  in_step_ = false;
  return StoredIn(std::exchange(tokens_, {}), std::exchange(others_, {}));
}

absl::StatusOr<Stored> Replica::ReadTokens() {
  has_new_tokens_ = false;
  return StoredIn(tokens_);
}

}  // namespace fairshare
