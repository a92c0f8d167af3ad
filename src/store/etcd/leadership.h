// One term as the leader of a prefix in etcd. Thread-safe.
//
//   election/leader   the leader's address. It goes when the leader's lease does.
//   election/fence    the term, and how many writes it has had
//
// Each write holds only if the fence is as the last write left it, and moves it on. An election
// replaces the fence. So nothing is applied after its term, and a write whose answer was lost can
// be sent again without being applied twice or out of order.
#pragma once

#include <memory>
#include <mutex>
#include <thread>

#include "absl/synchronization/notification.h"
#include "fairshare/store/v1/records.pb.h"
#include "store/etcd/etcd_client.h"

namespace fairshare {

etcd::v1::Put& AddPut(etcd::v1::Transaction& transaction, std::string key, std::string value);

class Leadership {
 public:
  // If another leads, the status is StandingBy with its address.
  static absl::StatusOr<std::unique_ptr<Leadership>> Campaign(EtcdClient& etcd,
                                                              const std::string& address);
  ~Leadership() { Resign(); }

  uint64_t term() const { return term_; }
  // Fails from the moment that the lease could have run out, and for good.
  absl::Status CheckHeld() const;
  // Applies the transaction's `on_success`, and returns etcd's revision. A failure ends the term.
  absl::StatusOr<int64_t> Write(etcd::v1::Transaction transaction);
  void Resign();

 private:
  Leadership(EtcdClient& etcd, int64_t lease, absl::Time held_until, store::v1::Fence fence);

  absl::Status Claim(const std::string& address, int64_t fence_revision);
  void KeepLease();
  absl::Status End(const absl::Status& why) const;

  EtcdClient& etcd_;
  const int64_t lease_;
  const uint64_t term_;
  int64_t elected_revision_ = 0;

  mutable std::mutex standing_mutex_;  // Guards these two.
  absl::Time held_until_;
  mutable absl::Status ended_;

  std::mutex write_mutex_;  // Guards the fence, so writes go one at a time.
  store::v1::Fence fence_;

  std::once_flag resigning_;
  absl::Notification resigned_;
  std::jthread keeper_;
};

}  // namespace fairshare
