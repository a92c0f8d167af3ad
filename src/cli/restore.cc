#include <iostream>

#include "cli/commands.h"
#include "cli/etcd_flags.h"
#include "store/backup.h"

namespace fairshare {
namespace {

struct RestoreFlags {
  std::string file;
  std::string data_directory;
  EtcdFlags etcd;
  bool allow_plaintext = false;
};

absl::Status RestoreFile(const RestoreFlags& flags) {
  ASSIGN_OR_RETURN(const std::optional<EtcdOptions> etcd,
                   flags.etcd.Options(flags.allow_plaintext));
  if (etcd.has_value() != flags.data_directory.empty())
    return WrongUsage("give either --data-dir or --etcd");
  ASSIGN_OR_RETURN(const Stored stored, etcd
                                            ? RestoreToEtcd(flags.file, *etcd)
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
  command.Flag("--insecure-no-tls", flags->allow_plaintext, "Use no TLS, even beyond loopback")
      .Run([flags] { return RestoreFile(*flags); });
}

}  // namespace fairshare
