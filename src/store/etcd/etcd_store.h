// A Store under a prefix in etcd. Anybody may read it, and only its leader writes.
//
//   entries/KEY      four hex digits that count its pieces, then the rest of the value
//   pieces/KEY/N     the first parts of a value that is too large for one request
//
// An entry is written after its pieces, so it appears whole or not at all.
#pragma once

#include <atomic>
#include <memory>

#include "store/etcd/leadership.h"
#include "store/store.h"

namespace fairshare {

class EtcdStore final : public Store {
 public:
  explicit EtcdStore(EtcdClient& etcd) : etcd_(etcd) {}

  // Fails as Leadership::Campaign does. Call it before other threads use the store.
  absl::Status Campaign(const std::string& address);
  // After Campaign has succeeded.
  Leadership& leadership() const { return *leadership_; }

  absl::Status Put(const std::string& key, absl::string_view value) override;
  absl::StatusOr<std::vector<StoreEntry>> Read(const std::string& from,
                                               const std::string& to) override;
  absl::StatusOr<bool> EraseSome(const std::string& from, const std::string& to,
                                 bool scrub) override;
  absl::Status StartWriting() override { return leadership_->CheckHeld(); }

 private:
  absl::StatusOr<etcd::v1::Entries> Fetch(const etcd::v1::Range& range);
  absl::StatusOr<std::string> Assemble(const std::string& key, const std::string& stored);
  absl::Status PutOne(std::string key, std::string value);
  std::string EntryKey(const std::string& key) const { return etcd_.Key("entries/" + key); }
  std::string PiecesKey(const std::string& key) const { return etcd_.Key("pieces/" + key); }

  EtcdClient& etcd_;
  std::unique_ptr<Leadership> leadership_;
  // etcd limits a read by count, not by size, so this follows the size of what was last read.
  std::atomic<int64_t> batches_per_read_ = 16;
  std::atomic<size_t> bytes_since_compaction_ = 0;
};

}  // namespace fairshare
