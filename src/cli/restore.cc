#include <iostream>

#include "api/client.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/etcd_flags.h"
#include "cli/flags.h"
#include "resources/amounts.h"
#include "store/backup.h"
#include "store/data_directory.h"

namespace fairshare {
namespace {

// Half of etcd's default quota.
constexpr int64_t kMostBytesForEtcd = int64_t{1} << 30;

struct RestoreFlags {
  RestoreOptions options;
  std::string data_directory;
  std::string witness;
  EtcdFlags etcd;
  std::optional<int64_t> max_bytes;
  bool allow_plaintext = false;
};

absl::Status RestoreFile(const RestoreFlags& flags) {
  ASSIGN_OR_RETURN(const std::optional<EtcdOptions> etcd,
                   flags.etcd.Options(flags.allow_plaintext));
  SendGrpcLogsTo([](absl::string_view /*line*/) {});
  if (etcd.has_value() != flags.data_directory.empty())
    return WrongUsage("give either --data-dir or --etcd");
  RestoreOptions options = flags.options;
  if (flags.witness.empty()) {
    options.witnesses = LocalDataDirectories();
    options.witnesses.push_back(DefaultDataDirectory());
    if (!etcd) options.witnesses.insert(options.witnesses.begin(), flags.data_directory);
  } else {
    options.witnesses = {flags.witness};
    options.needs_witness = true;
  }
  ASSIGN_OR_RETURN(const Restored restored,
                   etcd ? RestoreToEtcd(options, *etcd, flags.max_bytes.value_or(kMostBytesForEtcd))
                        : RestoreToDirectory(options, flags.data_directory));
  std::cerr << "Restored " << restored.contents << ".\n";
  if (!restored.witness.empty()) {
    std::cerr << "Tokens and groups are as the daemon in " << Printable(restored.witness)
              << " last knew them.\n";
  } else if (!options.keeps_tokens) {
    std::cerr << "Every token has been revoked, as nothing here says which were revoked after the "
                 "backup. Make new ones, or "
                 "restore again with --tokens-from or --keep-tokens.\n";
  }
  return absl::OkStatus();
}

}  // namespace

void AddRestore(CliCommand& root) {
  const auto flags = std::make_shared<RestoreFlags>();
  CliCommand command =
      root.Add("restore", "Put a backup into an empty store, before any daemon uses that",
               {"fairshare restore monday.db --data-dir restored",
                "fairshare restore monday.db --etcd https://etcd-1:2379 --etcd-ca-file ca.crt"});
  command
      .Argument("FILE", flags->options.backup, "From `fairshare backup`, of either kind of store")
      .Option("--data-dir", "DIR", flags->data_directory, "Restore to SQLite in this directory")
      .Option("--tokens-from", "DIR", flags->witness,
              "A data directory of the same cluster, which knows what has become of the tokens; by "
              "default this account's are tried")
      .Flag("--keep-tokens", flags->options.keeps_tokens,
            "If there is none, trust the backup's tokens, even those that were revoked since");
  flags->etcd.AddTo(command);
  command
      .Option("--max-size", "SIZE", Into(flags->max_bytes, ParseSize),
              "The largest backup to put into etcd (default: 1Gi)")
      .Flag("--insecure-no-tls", flags->allow_plaintext, "Use no TLS, even beyond loopback")
      .Run([flags] { return RestoreFile(*flags); });
}

}  // namespace fairshare
