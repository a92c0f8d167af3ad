// Calls whichever member of an etcd cluster answers. Thread-safe.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "fairshare/etcd/v1/etcd.pb.h"
#include "store/etcd/options.h"

namespace grpc {
class Channel;
}  // namespace grpc

namespace fairshare {

// A failure is UNAVAILABLE if another try may do better. Then the call may yet be applied.
class EtcdClient {
 public:
  explicit EtcdClient(EtcdOptions options);

  const EtcdOptions& options() const { return options_; }
  std::string Key(absl::string_view name) const;
  // For messages.
  std::string name() const;

  // These two try every member, and go on for some seconds while `insists`. So a transaction may
  // be applied more than once, unless its conditions see to that.
  absl::StatusOr<etcd::v1::Entries> Read(const etcd::v1::Range& range,
                                         absl::FunctionRef<bool()> insists);
  absl::StatusOr<etcd::v1::Result> Transact(const etcd::v1::Transaction& transaction,
                                            absl::FunctionRef<bool()> insists);

  // These make one try.
  absl::StatusOr<etcd::v1::Lease> GrantLease();
  absl::StatusOr<etcd::v1::Lease> RenewLease(int64_t id, absl::Duration timeout);
  absl::Status RevokeLease(int64_t id);
  absl::Status Compact(int64_t revision);

 private:
  using Message = google::protobuf::Message;

  absl::Status Try(const char* method, const Message& request, Message& response,
                   absl::Duration timeout);
  absl::Status Insist(const char* method, const Message& request, Message& response,
                      absl::FunctionRef<bool()> insists);
  void Connect();

  const EtcdOptions options_;
  std::mutex mutex_;
  size_t member_ = 0;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace fairshare
