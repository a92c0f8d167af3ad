// The flags that name a store in etcd.
#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "cli/command.h"
#include "store/etcd/options.h"

namespace fairshare {

class EtcdFlags {
 public:
  void AddTo(CliCommand& command);
  // Nothing without --etcd.
  absl::StatusOr<std::optional<EtcdOptions>> Options(bool allow_plaintext) const;

 private:
  std::optional<std::string> urls_;
  std::optional<std::string> prefix_;
  std::optional<int64_t> lease_seconds_;
  std::string authority_file_;
  std::string certificate_file_;
  std::string key_file_;
  bool keeps_history_ = false;
};

}  // namespace fairshare
