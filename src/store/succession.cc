#include "store/succession.h"

#include "base/text.h"

namespace fairshare {
namespace {

class LocalTenure final : public Tenure {
 public:
  LocalTenure(std::unique_ptr<Store> store, std::string path)
      : store_(std::move(store)), path_(std::move(path)) {}

  absl::StatusOr<Stored> Load() override { return LoadStored(journal_); }
  absl::Status StartWriting() override { return store_->StartWriting(); }
  Journal& journal() override { return journal_; }
  std::string name() const override { return Printable(path_); }

 private:
  std::unique_ptr<Store> store_;
  std::string path_;
  Journal journal_{*store_};
};

class Reopening final : public Succession {
 public:
  explicit Reopening(const DataDirectory& directory) : directory_(directory) {}

  absl::StatusOr<std::unique_ptr<Tenure>> Try() override {
    ASSIGN_OR_RETURN(std::unique_ptr<Store> store, directory_.OpenStore());
    return std::make_unique<LocalTenure>(std::move(store), directory_.PathOf("fairshare.db"));
  }

 private:
  const DataDirectory& directory_;
};

}  // namespace

std::unique_ptr<Succession> LocalSuccession(const DataDirectory& directory) {
  return std::make_unique<Reopening>(directory);
}

}  // namespace fairshare
