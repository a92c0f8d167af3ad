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
  Election(EtcdOptions options, const DataDirectory& directory, std::string address,
           OnTokens on_tokens)
      : etcd_(std::move(options)),
        directory_(directory),
        address_(std::move(address)),
        on_tokens_(std::move(on_tokens)) {}

  absl::StatusOr<std::unique_ptr<Tenure>> Try() override {
    if (next_ == nullptr) next_ = std::make_unique<EtcdTenure>(etcd_);
    absl::Status status = next_->store.Campaign(address_);
    if (status.ok()) return std::exchange(next_, nullptr);
    if (IsStandby(status)) RETURN_IF_ERROR(Follow());
    return status;
  }

 private:
  absl::Status Follow() {
    const absl::Status status = next_->replica.CatchUp();
    // An entry that the leader has just compacted away looks like damage, but not twice.
    const bool repeats = std::exchange(last_outcome_, status) == status;
    if (!status.ok()) return repeats && absl::IsDataLoss(status) ? status : absl::OkStatus();
    if (next_->replica.has_new_tokens()) {
      ASSIGN_OR_RETURN(Stored tokens, next_->replica.ReadTokens());
      verdict_ = Within(etcd_.name(), on_tokens_(std::move(tokens)));
    }
    RETURN_IF_ERROR(verdict_);
    if (const uint64_t last = next_->followed.last(); directory_.CheckNothingIsLost(last).ok())
      directory_.NoteCommit(last);
    return absl::OkStatus();
  }

  EtcdClient etcd_;
  const DataDirectory& directory_;
  std::string address_;
  OnTokens on_tokens_;
  std::unique_ptr<EtcdTenure> next_;
  absl::Status last_outcome_;  // Of catching up.
  absl::Status verdict_;       // Of `on_tokens_`.
};

}  // namespace

std::unique_ptr<Succession> EtcdSuccession(EtcdOptions options, const DataDirectory& directory,
                                           std::string address, OnTokens on_tokens) {
  return std::make_unique<Election>(std::move(options), directory, std::move(address),
                                    std::move(on_tokens));
}

}  // namespace fairshare
