#include <iostream>

#include "api/client.h"
#include "cli/commands.h"
#include "cli/etcd_flags.h"
#include "cli/flags.h"
#include "resources/amounts.h"
#include "store/backup.h"

namespace fairshare {
namespace {

// Half of etcd's default quota.
constexpr int64_t kMostBytesForEtcd = int64_t{1} << 30;

struct RestoreFlags {
  std::string file;
  std::string data_directory;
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
  ASSIGN_OR_RETURN(
      const Stored stored,
      etcd ? RestoreToEtcd(flags.file, *etcd, flags.max_bytes.value_or(kMostBytesForEtcd))
           : RestoreToDirectory(flags.file, flags.data_directory));
  std::cerr << "Restored " << ContentsText(stored) << ".\n";
  return absl::OkStatus();
}

}  // namespace

void AddRestore(CliCommand& root) {
  const auto flags = std::make_shared<RestoreFlags>();
  CliCommand command =
      root.Add("restore", "Put a backup into an empty store, before any daemon uses that",
               {"fairshare restore monday.db --data-dir restored",
                "fairshare restore monday.db --etcd https://etcd-1:2379 --etcd-ca-file ca.crt"});
  command.Argument("FILE", flags->file, "From `fairshare backup`, of either kind of store")
      .Option("--data-dir", "DIR", flags->data_directory, "Restore to SQLite in this directory");
  flags->etcd.AddTo(command);
  command
      .Option("--max-size", "SIZE", Into(flags->max_bytes, ParseSize),
              "The largest backup to put into etcd (default: 1Gi)")
      .Flag("--insecure-no-tls", flags->allow_plaintext, "Use no TLS, even beyond loopback")
      .Run([flags] { return RestoreFile(*flags); });
}

}  // namespace fairshare
