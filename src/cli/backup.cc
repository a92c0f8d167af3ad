

#include "store/backup.h"

#include <iostream>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/flags.h"
#include "store/data_directory.h"

namespace fairshare {
namespace {

struct BackupFlags {
  std::string file;
  bool force = false;
  ServerFlags server;
};

absl::Status Download(Client& client, Store& copy) {
  StoreEntry entry;
  const auto flush = [&] {
    return entry.key.empty() ? absl::OkStatus()
                             : copy.Put(entry.key, std::exchange(entry.value, {}));
  };
  RETURN_IF_ERROR(client.Backup([&](const v1::BackupResponse& piece) {
    if (piece.format_version() > kStoreFormatVersion) {
      return WrongState("the daemon's store has format version ", piece.format_version(),
                        "; take the backup with the daemon's own release");
    }
    if (piece.key() != entry.key) RETURN_IF_ERROR(flush());
    entry.key = piece.key();
    entry.value += piece.value();
    return absl::OkStatus();
  }));
  return flush();
}

absl::Status Backup(const BackupFlags& flags) {
  if (Exists(flags.file + "-wal"))
    return WrongState(Printable(flags.file), " is a store that a daemon is using");
  if (!flags.force && Exists(flags.file))
    return WrongState(Printable(flags.file), " already exists; --force replaces it");
  ASSIGN_OR_RETURN(Client client, flags.server.Connect());
  std::string contents;
  RETURN_IF_ERROR(WriteNewStore(flags.file, [&](Store& copy) {
    RETURN_IF_ERROR(Download(client, copy));
    // A backup that cannot be read should be found out now.
    Journal journal(copy);
    ASSIGN_OR_RETURN(const Stored stored, LoadStored(journal));
    contents = ContentsText(stored);
    std::string mark;
    AppendPut(mark, {RecordKind::kBackupMark}, "");
    return journal.Append(mark);
  }));
  std::cerr << "Wrote " << contents << " to " << Printable(flags.file) << ".\n";
  return absl::OkStatus();
}

}  // namespace

void AddBackup(CliCommand& root) {
  const auto flags = std::make_shared<BackupFlags>();
  CliCommand command = root.Add("backup", "Write a consistent copy of a running daemon's store",
                                {"fairshare backup monday.db"});
  command.Argument("FILE", flags->file, "Where to write it")
      .Flag("--force", flags->force, "Replace the file if it exists");
  flags->server.AddTo(command);
  command.Run([flags] { return Backup(*flags); });
}

}  // namespace fairshare
