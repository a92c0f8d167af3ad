#include "store/etcd/election.h"

#include "api/standby.h"
#include "store/etcd/etcd_store.h"
#include "store/replica.h"

namespace fairshare {
namespace {

// It follows until it has won.
class EtcdTenure final : public Tenure {
 public:
  explicit EtcdTenure(EtcdClient& etcd) : store(etcd), name_(etcd.name()) {}

  absl::StatusOr<Stored> Load() override {
    RETURN_IF_ERROR(replica.CatchUp());
    return replica.Take();
  }
  absl::Status StartWriting() override { return store.StartWriting(); }
  Journal& journal() override { return followed; }
  std::string name() const override { return name_; }
  uint64_t term() const override { return store.leadership().term(); }
  absl::Status CheckHeld() const override { return store.leadership().CheckHeld(); }
  void Resign() override { store.leadership().Resign(); }

  EtcdStore store;
  Journal followed{store};
  Replica replica{followed};

 private:
  std::string name_;
};

class Election final : public Succession {
 public:
  Election(EtcdOptions options, std::string address, OnTokens on_tokens)
      : etcd_(std::move(options)), address_(std::move(address)), on_tokens_(std::move(on_tokens)) {}

  absl::StatusOr<std::unique_ptr<Tenure>> Try() override {
    if (next_ == nullptr) next_ = std::make_unique<EtcdTenure>(etcd_);
    const absl::Status status = next_->store.Campaign(address_);
    if (status.ok()) return std::exchange(next_, nullptr);
    if (IsStandby(status)) Follow();
    return status;
  }

 private:
  // What cannot be read while the leader writes is read again, at the latest on taking over.
  void Follow() {
    if (!next_->replica.CatchUp().ok() || !next_->replica.has_new_tokens()) return;
    if (absl::StatusOr<Stored> tokens = next_->replica.ReadTokens(); tokens.ok())
      on_tokens_(*std::move(tokens));
  }

  EtcdClient etcd_;
  std::string address_;
  OnTokens on_tokens_;
  std::unique_ptr<EtcdTenure> next_;
};

}  // namespace

std::unique_ptr<Succession> EtcdSuccession(EtcdOptions options, std::string address,
                                           OnTokens on_tokens) {
  return std::make_unique<Election>(std::move(options), std::move(address), std::move(on_tokens));
}

}  // namespace fairshare
