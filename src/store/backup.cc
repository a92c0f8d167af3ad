#include "store/backup.h"

#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "api/standby.h"
#include "base/text.h"
#include "store/data_directory.h"
#include "store/etcd/etcd_store.h"
#include "store/sqlite_store.h"

namespace fairshare {
namespace {

using FillStore = absl::FunctionRef<absl::Status(Store&)>;

// `into` calls its argument with the store to fill.
absl::StatusOr<Stored> RestoreBackup(const std::string& backup,
                                     absl::FunctionRef<absl::Status(FillStore)> into) {
  if (!Exists(backup)) return FileError("read", backup);
  // A daemon's own file may lack the commits that are in its log.
  if (Exists(backup + "-wal"))
    return WrongState(Printable(backup), " is a daemon's store; take a backup of that daemon");
  const absl::Cleanup remove_log = [&] {
    std::error_code ignored;
    std::filesystem::remove(backup + "-wal", ignored);
  };
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> source, OpenSqliteStore(backup));
  Journal journal(*source);
  absl::StatusOr<Stored> stored = LoadStored(journal);
  RETURN_IF_ERROR(Within(Printable(backup), stored.status()));
  RETURN_IF_ERROR(into([&](Store& target) {
    return journal.Copy(
        [&](const StoreEntry& entry) { return target.Put(entry.key, entry.value); });
  }));
  return stored;
}

}  // namespace

std::string ContentsText(const Stored& stored) {
  return absl::StrCat(Counted(std::ssize(stored.facts.nodes), "node"), ", ",
                      Counted(std::ssize(stored.facts.apps), "app"), ", ",
                      Counted(std::ssize(stored.facts.allocations), "allocation"), " and ",
                      Counted(std::ssize(stored.tokens), "token"));
}

absl::StatusOr<Stored> RestoreToDirectory(const std::string& backup, const std::string& directory) {
  return RestoreBackup(backup, [&](FillStore fill) {
    ASSIGN_OR_RETURN(const std::unique_ptr<DataDirectory> locked, DataDirectory::Lock(directory));
    const std::string file = locked->PathOf("fairshare.db");
    if (Exists(file) || Exists(file + "-wal"))
      return WrongState(Printable(directory), " has a store already; give another --data-dir");
    RETURN_IF_ERROR(WriteNewStore(file, fill));
    locked->NoteCommit(0);
    return absl::OkStatus();
  });
}

absl::StatusOr<Stored> RestoreToEtcd(const std::string& backup, const EtcdOptions& options,
                                     uint64_t most_bytes) {
  return RestoreBackup(backup, [&](FillStore fill) {
    // An etcd that is over its quota refuses all its users, and even the lease to clean up.
    std::error_code ignored;
    if (const uint64_t bytes = std::filesystem::file_size(backup, ignored); bytes > most_bytes) {
      return WrongState(Printable(backup), " has ", bytes, " bytes, above the ", most_bytes,
                        " that etcd may be given. Back up a daemon with a lower "
                        "--keep-usage-size, or raise etcd's quota and then --max-size");
    }
    EtcdClient etcd(options);
    EtcdStore store(etcd);
    // As the leader, with no address, it keeps the daemons away from half a store.
    const absl::Status elected = store.Campaign("");
    if (IsStandby(elected))
      return WrongState("a daemon is using ", etcd.name(), "; give another --etcd-prefix");
    RETURN_IF_ERROR(elected);
    // The head comes last, so what has neither that nor batches is a restore that was cut off.
    ASSIGN_OR_RETURN(const std::vector<StoreEntry> taken, store.Read("head", "k"));
    if (!taken.empty())
      return WrongState(etcd.name(), " has a store already; give another --etcd-prefix");
    for (bool more = true; more;) {
      ASSIGN_OR_RETURN(more, store.EraseSome("", "~", /*scrub=*/false));
    }
    return fill(store);
  });
}

}  // namespace fairshare
