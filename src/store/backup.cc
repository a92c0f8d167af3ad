#include "store/backup.h"

#include <filesystem>

#include "absl/strings/numbers.h"
#include "api/standby.h"
#include "base/text.h"
#include "store/access_copy.h"
#include "store/data_directory.h"
#include "store/etcd/etcd_store.h"
#include "store/sqlite_store.h"

namespace fairshare {
namespace {

using FillStore = absl::FunctionRef<absl::Status(Store&)>;

// Nobody knows which ids were given out since, so it skips more than could have been.
void SkipIds(const Stored& stored, std::string& records) {
  constexpr uint64_t kSpare = 1'000'000;
  constexpr uint64_t kAllocationsPerApp = 1000;
  absl::Time taken = stored.facts.clock;
  for (const store::v1::Token& token : stored.tokens)
    taken = std::max(taken, absl::UnixEpoch() + absl::Seconds(token.token().created()));
  const uint64_t apps =
      kSpare + std::max<int64_t>(0, absl::ToInt64Milliseconds(absl::Now() - taken));
  store::v1::Counters counters;
  counters.set_clock(absl::ToUnixNanos(stored.facts.clock));
  counters.set_last_app(Number(stored.facts.last_app) + apps);
  counters.set_last_allocation(Number(stored.facts.last_allocation) + apps * kAllocationsPerApp);
  counters.set_last_node(Number(stored.facts.last_node));
  AppendPut(records, {RecordKind::kCounters}, counters);
}

// Returns the witness that it went by.
std::string AmendTokens(const Stored& stored, const RestoreOptions& options, std::string& records) {
  std::string revocations;
  for (store::v1::Token token : stored.tokens) {
    token.mutable_token()->set_revoked(true);
    if (uint64_t id = 0; absl::SimpleHexAtoi(token.token().id(), &id))
      AppendPut(revocations, {RecordKind::kToken, id}, token);
  }
  for (const std::string& directory : options.witnesses) {
    const absl::StatusOr<AccessCopy> copy = ReadAccessCopy(directory + "/" + kAccessCopyFile);
    if (!copy.ok() || copy->signing_key != stored.signing_key) continue;
    records += revocations + copy->records;
    return directory;
  }
  if (!options.keeps_tokens) records += revocations;
  return "";
}

// `into` calls its argument with the store to fill.
absl::StatusOr<Restored> RestoreBackup(const RestoreOptions& options,
                                       absl::FunctionRef<absl::Status(FillStore)> into) {
  const std::string& backup = options.backup;
  if (!Exists(backup)) return FileError("read", backup);
  // A daemon's own file may lack the commits that are in its log.
  if (Exists(backup + "-wal"))
    return WrongState(Printable(backup), " is a daemon's store; take a backup of that daemon");
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> source, OpenSqliteBackup(backup));
  Journal journal(*source);
  const absl::StatusOr<Stored> stored = LoadStored(journal);
  RETURN_IF_ERROR(Within(Printable(backup), stored.status()));
  std::string amendments;
  Restored restored{ContentsText(*stored), AmendBackup(*stored, options, amendments)};
  if (options.needs_witness && restored.witness.empty())
    return WrongState(Printable(options.witnesses.front()),
                      " knows nothing of this cluster's tokens");
  RETURN_IF_ERROR(into([&](Store& target) {
    return journal.Copy([&](const StoreEntry& entry) { return target.Put(entry.key, entry.value); },
                        amendments);
  }));
  return restored;
}

}  // namespace

std::string AmendBackup(const Stored& stored, const RestoreOptions& options, std::string& records) {
  AppendDelete(records, {RecordKind::kBackupMark});
  SkipIds(stored, records);
  return AmendTokens(stored, options, records);
}

std::string ContentsText(const Stored& stored) {
  return absl::StrCat(Counted(std::ssize(stored.facts.nodes), "node"), ", ",
                      Counted(std::ssize(stored.facts.apps), "app"), ", ",
                      Counted(std::ssize(stored.facts.allocations), "allocation"), " and ",
                      Counted(std::ssize(stored.tokens), "token"));
}

absl::StatusOr<Restored> RestoreToDirectory(const RestoreOptions& options,
                                            const std::string& directory) {
  return RestoreBackup(options, [&](FillStore fill) {
    ASSIGN_OR_RETURN(const std::unique_ptr<DataDirectory> locked, DataDirectory::Lock(directory));
    const std::string file = locked->PathOf("fairshare.db");
    if (Exists(file) || Exists(file + "-wal"))
      return WrongState(Printable(directory), " has a store already; give another --data-dir");
    RETURN_IF_ERROR(WriteNewStore(file, fill));
    locked->NoteCommit(0);
    return absl::OkStatus();
  });
}

absl::StatusOr<Restored> RestoreToEtcd(const RestoreOptions& options,
                                       const EtcdOptions& etcd_options, uint64_t most_bytes) {
  const std::string& backup = options.backup;
  return RestoreBackup(options, [&](FillStore fill) {
    // An etcd that is over its quota refuses all its users, and even the lease to clean up.
    std::error_code ignored;
    if (const uint64_t bytes = std::filesystem::file_size(backup, ignored); bytes > most_bytes) {
      return WrongState(Printable(backup), " has ", bytes, " bytes, above the ", most_bytes,
                        " that etcd may be given. Back up a daemon with a lower "
                        "--keep-usage-size, or raise etcd's quota and then --max-size");
    }
    EtcdClient etcd(etcd_options);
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
