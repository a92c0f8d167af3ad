#include "store/etcd/leadership.h"

#include "absl/time/clock.h"
#include "api/standby.h"
#include "base/steady_clock.h"
#include "store/store.h"

namespace fairshare {
namespace {

constexpr const char* kLeaderKey = "election/leader";
constexpr const char* kFenceKey = "election/fence";
// So that a renewal can be tried on each of five members before the lease runs out.
constexpr int kRenewalsPerLease = 6;

etcd::v1::Condition& AddCondition(etcd::v1::Transaction& transaction, const std::string& key,
                                  etcd::v1::Target target) {
  etcd::v1::Condition& condition = *transaction.add_conditions();
  condition.set_key(key);
  condition.set_target(target);
  return condition;
}

bool Never() { return false; }

}  // namespace

etcd::v1::Put& AddPut(etcd::v1::Transaction& transaction, std::string key, std::string value) {
  etcd::v1::Put& put = *transaction.add_on_success()->mutable_put();
  put.set_key(std::move(key));
  put.set_value(std::move(value));
  return put;
}

absl::StatusOr<std::unique_ptr<Leadership>> Leadership::Campaign(EtcdClient& etcd,
                                                                 const std::string& address) {
  etcd::v1::Range both;
  both.set_key(etcd.Key(kFenceKey));
  both.set_range_end(etcd.Key(kLeaderKey) + " ");
  ASSIGN_OR_RETURN(const etcd::v1::Entries election, etcd.Read(both, Never));
  store::v1::Fence fence;
  int64_t fence_revision = 0;
  for (const etcd::v1::Entry& entry : election.entries()) {
    // Its own address is that of an earlier run, whose lease has yet to run out.
    if (entry.key() == etcd.Key(kLeaderKey))
      return StandingBy(entry.value() == address ? "" : entry.value());
    if (!fence.ParseFromString(entry.value()))
      return absl::DataLossError(etcd.name() + " is damaged, or is not a fairshare store");
    RETURN_IF_ERROR(CheckFormatVersion(etcd.name(), fence.format_version()));
    fence_revision = entry.mod_revision();
  }
  // With the clock as a floor, terms go on rising in a store that was restored from a backup.
  fence.set_term(std::max<uint64_t>(fence.term() + 1, absl::ToUnixSeconds(absl::Now())));
  fence.set_writes(0);
  fence.set_format_version(kStoreFormatVersion);

  const absl::Time asked = SteadyNow();
  ASSIGN_OR_RETURN(const etcd::v1::Lease lease, etcd.GrantLease());
  std::unique_ptr<Leadership> leadership(
      new Leadership(etcd, lease.id(), asked + absl::Seconds(lease.ttl()), std::move(fence)));
  RETURN_IF_ERROR(leadership->Claim(address, fence_revision));
  return leadership;
}

Leadership::Leadership(EtcdClient& etcd, int64_t lease, absl::Time held_until,
                       store::v1::Fence fence)
    : etcd_(etcd),
      lease_(lease),
      term_(fence.term()),
      held_until_(held_until),
      fence_(std::move(fence)),
      keeper_([this] { KeepLease(); }) {}

// If the answer is lost, giving up the lease undoes whatever was won.
absl::Status Leadership::Claim(const std::string& address, int64_t fence_revision) {
  etcd::v1::Transaction claim;
  AddCondition(claim, etcd_.Key(kLeaderKey), etcd::v1::TARGET_CREATED).set_created(0);
  AddCondition(claim, etcd_.Key(kFenceKey), etcd::v1::TARGET_MODIFIED).set_modified(fence_revision);
  AddPut(claim, etcd_.Key(kLeaderKey), address).set_lease(lease_);
  AddPut(claim, etcd_.Key(kFenceKey), fence_.SerializeAsString());
  const absl::StatusOr<etcd::v1::Result> result = etcd_.Transact(claim, Never);
  // The lease has run out already.
  if (absl::IsNotFound(result.status())) return StandingBy("");
  RETURN_IF_ERROR(result.status());
  elected_revision_ = result->header().revision();
  return result->succeeded() ? absl::OkStatus() : StandingBy("");
}

void Leadership::KeepLease() {
  const absl::Duration period = etcd_.options().lease / kRenewalsPerLease;
  for (absl::Duration pause = period;
       !resigned_.WaitForNotificationWithTimeout(pause) && CheckHeld().ok();) {
    // etcd counts from when it hears, which can only be later.
    const absl::Time asked = SteadyNow();
    const absl::StatusOr<etcd::v1::Lease> lease = etcd_.RenewLease(lease_, period);
    pause = lease.ok() ? period : period / 10;
    if (!lease.ok()) continue;
    const std::lock_guard lock(standing_mutex_);
    held_until_ = asked + absl::Seconds(lease->ttl());
  }
}

absl::Status Leadership::End(const absl::Status& why) const {
  const std::lock_guard lock(standing_mutex_);
  ended_.Update(why);
  return ended_;
}

absl::Status Leadership::CheckHeld() const {
  const std::lock_guard lock(standing_mutex_);
  if (SteadyNow() >= held_until_)
    ended_.Update(absl::UnavailableError("its lease in etcd could not be renewed in time"));
  return ended_;
}

absl::StatusOr<int64_t> Leadership::Write(etcd::v1::Transaction transaction) {
  const std::lock_guard lock(write_mutex_);
  RETURN_IF_ERROR(CheckHeld());
  const std::string key = etcd_.Key(kFenceKey);
  AddCondition(transaction, key, etcd::v1::TARGET_VALUE).set_value(fence_.SerializeAsString());
  AddCondition(transaction, etcd_.Key(kLeaderKey), etcd::v1::TARGET_CREATED)
      .set_created(elected_revision_);
  fence_.set_writes(fence_.writes() + 1);
  const std::string moved = fence_.SerializeAsString();
  AddPut(transaction, key, moved);
  transaction.add_on_failure()->mutable_read()->set_key(key);

  const absl::StatusOr<etcd::v1::Result> result =
      etcd_.Transact(transaction, [&] { return CheckHeld().ok(); });
  if (!result.ok()) return End(result.status());
  if (result->succeeded()) return result->header().revision();
  for (const etcd::v1::Outcome& outcome : result->outcomes()) {
    const auto& found = outcome.read().entries();
    // An earlier try was applied after all.
    if (!found.empty() && found[0].value() == moved) return result->header().revision();
  }
  return End(absl::UnavailableError("it is no longer the leader"));
}

void Leadership::Resign() {
  std::call_once(resigning_, [&] {
    End(absl::UnavailableError("it has handed over")).IgnoreError();
    resigned_.Notify();
    for (size_t tries = 0; tries < etcd_.options().members.size(); ++tries) {
      if (!absl::IsUnavailable(etcd_.RevokeLease(lease_))) break;
    }
  });
}

}  // namespace fairshare
