#include "store/data_directory.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/status.h"
#include "base/text.h"
#include "store/sqlite_store.h"

namespace fairshare {
namespace {

constexpr mode_t kOwnerOnly = 0600;
constexpr off_t kNotedBytes = sizeof(uint64_t);
constexpr absl::string_view kAdvice = "; restore a backup into an empty directory";

absl::Status FillDraft(const std::string& draft, absl::FunctionRef<absl::Status(Store&)> fill) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, CreateSqliteStore(draft));
  RETURN_IF_ERROR(fill(*store));
  // Closing would move the log into the file too, but could not report a failure.
  return store->StartWriting();
}

}  // namespace

absl::Status WriteNewStore(const std::string& path, absl::FunctionRef<absl::Status(Store&)> fill) {
  std::string draft = path + ".XXXXXX";
  // SQLite gives its log the permissions of the file.
  if (FileHandle(mkostemp(draft.data(), O_CLOEXEC)).get() < 0) return FileError("write", path);
  absl::Status status = FillDraft(draft, fill);
  if (status.ok()) status = RenameDurably(draft, path);
  for (const char* const suffix : {"", "-wal"}) unlink((draft + suffix).c_str());
  return status;
}

std::string DefaultDataDirectory() { return UserDirectory("XDG_STATE_HOME", ".local/state"); }

absl::StatusOr<std::unique_ptr<DataDirectory>> DataDirectory::Lock(const std::string& path) {
  RETURN_IF_ERROR(MakePrivateDirectory(path));
  const std::string lock = path + "/lock";
  const int descriptor = open(lock.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kOwnerOnly);
  if (descriptor < 0) return FileError("open", lock);
  auto directory = std::make_unique<DataDirectory>(std::filesystem::absolute(path), descriptor);
  if (flock(descriptor, LOCK_EX | LOCK_NB) == 0) return directory;
  if (errno != EWOULDBLOCK) return FileError("lock", lock);
  return WrongState("another daemon holds the lock on the data directory ", Printable(path),
                    "; stop it, or give this one its own --data-dir");
}

std::string DataDirectory::PathOf(absl::string_view name) const {
  return absl::StrCat(path_, "/", name);
}

absl::StatusOr<std::unique_ptr<Store>> DataDirectory::OpenStore() const {
  const std::string file = PathOf("fairshare.db");
  struct stat about{};
  if (stat(file.c_str(), &about) != 0) {
    if (errno != ENOENT) return FileError("open", file);
    if (Read(Noted::kCommit) > 0 || Exists(file + "-wal")) {
      return absl::DataLossError(absl::StrCat(Printable(file),
                                              " is missing from a directory that had a store",
                                              kAdvice, ", or give --etcd if the store is there"));
    }
    RETURN_IF_ERROR(WriteNewStore(file, [](Store& /*empty*/) { return absl::OkStatus(); }));
  } else if (about.st_size == 0) {
    // SQLite would take it for a new database, and delete its log.
    return absl::DataLossError(absl::StrCat(Printable(file), " is damaged: it is empty", kAdvice));
  } else if ((about.st_mode & ACCESSPERMS & ~kOwnerOnly) != 0) {
    // A backup that was copied in may have become readable.
    if (chmod(file.c_str(), kOwnerOnly) != 0) return FileError("make private", file);
  }
  return OpenSqliteStore(file);
}

void DataDirectory::Write(Noted what, uint64_t number) const {
  std::ignore = pwrite(lock_.get(), &number, sizeof number, kNotedBytes * static_cast<int>(what));
}

uint64_t DataDirectory::Read(Noted what) const {
  uint64_t number = 0;
  return pread(lock_.get(), &number, sizeof number, kNotedBytes * static_cast<int>(what)) ==
                 kNotedBytes
             ? number
             : 0;
}

void DataDirectory::NoteCommit(uint64_t number) const { Write(Noted::kCommit, number); }
void DataDirectory::NoteCluster(uint64_t mark) const { Write(Noted::kCluster, mark); }

absl::Status DataDirectory::CheckNothingIsLost(uint64_t last_commit) const {
  const uint64_t noted = Read(Noted::kCommit);
  if (noted <= last_commit) return absl::OkStatus();
  const bool is_new_on_etcd = last_commit == 0 && Read(Noted::kCluster) != 0;
  if (is_new_on_etcd) {
    return absl::DataLossError(absl::StrCat(
        "nothing is stored there, but this daemon has served a cluster; check --etcd and "
        "--etcd-prefix. To start a new cluster, delete ",
        Printable(PathOf("lock"))));
  }
  return absl::DataLossError(absl::StrCat(
      "the store is damaged or was replaced, as by a backup: it ends at commit ", last_commit,
      ", but ", noted, " was acknowledged. To go on without the rest, delete ",
      Printable(PathOf("lock"))));
}

absl::Status DataDirectory::CheckSameCluster(uint64_t mark) const {
  if (const uint64_t noted = Read(Noted::kCluster); noted == 0 || noted == mark)
    return absl::OkStatus();
  return WrongState(
      "it is not the cluster that this daemon has served; check --etcd and "
      "--etcd-prefix. To join it, delete ",
      Printable(PathOf("lock")));
}

}  // namespace fairshare
