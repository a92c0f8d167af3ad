#include "store/etcd/etcd_client.h"

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "api/channel.h"
#include "base/steady_clock.h"
#include "base/text.h"

namespace fairshare {
namespace {

// Short, as a member that has stopped does not say so. Each round of the members doubles it.
constexpr absl::Duration kFirstEtcdTimeout = absl::Seconds(1);
constexpr absl::Duration kLongestInsisting = absl::Seconds(15);
constexpr absl::Duration kBetweenEtcdRounds = absl::Milliseconds(50);

// Another member would say the same.
bool IsEtcdRefusal(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsPermissionDenied(status) ||
         absl::IsUnauthenticated(status) || absl::IsNotFound(status) ||
         absl::IsOutOfRange(status) || absl::IsUnimplemented(status);
}

}  // namespace

EtcdClient::EtcdClient(EtcdOptions options) : options_(std::move(options)) { Connect(); }

void EtcdClient::Connect() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  channel_ = OpenChannel(options_.members[member_], options_.channel, arguments);
}

std::string EtcdClient::Key(absl::string_view name) const {
  return absl::StrCat(options_.prefix, name);
}

std::string EtcdClient::name() const {
  return Printable(
      absl::StrCat(options_.prefix, " in etcd at ", absl::StrJoin(options_.members, ",")));
}

absl::Status EtcdClient::Try(const char* method, const Message& request, Message& response,
                             absl::Duration timeout) {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<grpc::Channel> channel = channel_;
  const std::string& member = options_.members[member_];
  lock.unlock();
  grpc::ClientContext context;
  context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  // A member that is cut off from the others then refuses at once.
  context.AddMetadata("hasleader", "true");
  absl::Status status = CallOnce(channel, context, method, request, response);
  if (status.ok()) return status;
  const std::string message = Printable(absl::StrCat("etcd at ", member, ": ", status.message()));
  if (IsEtcdRefusal(status)) return {status.code(), message};
  lock.lock();
  if (channel_ == channel) {
    member_ = (member_ + 1) % options_.members.size();
    Connect();
  }
  // gRPC says no more than this when the two sides disagree about TLS.
  const bool hung_up = absl::StrContains(message, "Socket closed") ||
                       absl::StrContains(message, "Endpoint read failed") ||
                       absl::StrContains(message, "andshake");
  const char* const advice = options_.channel.tls
                                 ? "; check --etcd-ca-file, and whether it wants --etcd-cert-file"
                                 : "; if it uses TLS, write its address with https://";
  return absl::UnavailableError(message + (hung_up ? advice : ""));
}

absl::Status EtcdClient::Insist(const char* method, const Message& request, Message& response,
                                absl::FunctionRef<bool()> insists) {
  const absl::Time give_up = SteadyNow() + kLongestInsisting;
  absl::Duration timeout = kFirstEtcdTimeout;
  for (size_t tries = 1;; ++tries) {
    absl::Status status = Try(method, request, response, timeout);
    if (!absl::IsUnavailable(status)) return status;
    if (tries < options_.members.size()) continue;
    if (!insists() || SteadyNow() >= give_up) return status;
    if (tries % options_.members.size() != 0) continue;
    timeout = std::min(2 * timeout, 4 * kFirstEtcdTimeout);
    absl::SleepFor(kBetweenEtcdRounds);
  }
}

absl::StatusOr<etcd::v1::Entries> EtcdClient::Read(const etcd::v1::Range& range,
                                                   absl::FunctionRef<bool()> insists) {
  etcd::v1::Entries entries;
  RETURN_IF_ERROR(Insist("/etcdserverpb.KV/Range", range, entries, insists));
  return entries;
}

absl::StatusOr<etcd::v1::Result> EtcdClient::Transact(const etcd::v1::Transaction& transaction,
                                                      absl::FunctionRef<bool()> insists) {
  etcd::v1::Result result;
  RETURN_IF_ERROR(Insist("/etcdserverpb.KV/Txn", transaction, result, insists));
  return result;
}

absl::StatusOr<etcd::v1::Lease> EtcdClient::GrantLease() {
  etcd::v1::LeaseGrant grant;
  grant.set_ttl(absl::ToInt64Seconds(absl::Ceil(options_.lease, absl::Seconds(1))));
  etcd::v1::Lease lease;
  RETURN_IF_ERROR(Try("/etcdserverpb.Lease/LeaseGrant", grant, lease, kFirstEtcdTimeout));
  return lease;
}

// The method is a stream, and a unary call is a stream of one message each way.
absl::StatusOr<etcd::v1::Lease> EtcdClient::RenewLease(int64_t id, absl::Duration timeout) {
  etcd::v1::LeaseName name;
  name.set_id(id);
  etcd::v1::Lease lease;
  RETURN_IF_ERROR(Try("/etcdserverpb.Lease/LeaseKeepAlive", name, lease, timeout));
  return lease;
}

absl::Status EtcdClient::RevokeLease(int64_t id) {
  etcd::v1::LeaseName name;
  name.set_id(id);
  etcd::v1::Ignored ignored;
  return Try("/etcdserverpb.Lease/LeaseRevoke", name, ignored, kFirstEtcdTimeout);
}

absl::Status EtcdClient::Compact(int64_t revision) {
  etcd::v1::Compaction compaction;
  compaction.set_revision(revision);
  etcd::v1::Ignored ignored;
  return Try("/etcdserverpb.KV/Compact", compaction, ignored, kFirstEtcdTimeout);
}

}  // namespace fairshare
