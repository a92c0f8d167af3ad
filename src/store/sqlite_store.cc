#include "store/sqlite_store.h"

#include <sqlite3.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {
namespace {

constexpr int kApplicationId = 0x66736872;  // "fshr"
constexpr size_t kBytesPerCall = size_t{1} << 20;
constexpr size_t kEntriesPerCall = 1024;

using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

std::string Column(const Statement& statement, int column) {
  const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement.get(), column));
  return {bytes, bytes + sqlite3_column_bytes(statement.get(), column)};
}

class SqliteStore final : public Store {
 public:
  explicit SqliteStore(std::string path) : path_(std::move(path)) {}

  absl::Status Open(const std::string& name, int flags, const char* vfs) {
    sqlite3* database = nullptr;
    const int result = sqlite3_open_v2(name.c_str(), &database, flags | SQLITE_OPEN_NOMUTEX, vfs);
    database_.reset(database);
    RETURN_IF_ERROR(Check(result));
    CheckpointOnClose(false);
    // Exclusive locking keeps the log's index in memory, with no third file.
    return Execute(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL; "
        "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 16777216");
  }

  absl::Status Initialize() {
    return Execute(absl::StrCat(
        "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN; PRAGMA application_id = ",
        kApplicationId, "; PRAGMA user_version = ", kStoreFormatVersion,
        "; CREATE TABLE entries (key TEXT PRIMARY KEY, value BLOB NOT NULL); COMMIT"));
  }

  absl::Status Verify() {
    ASSIGN_OR_RETURN(const std::string application, Ask("PRAGMA application_id"));
    if (application != absl::StrCat(kApplicationId)) {
      return absl::DataLossError(Printable(path_) + " is damaged, or is not a fairshare store");
    }
    ASSIGN_OR_RETURN(const std::string version, Ask("PRAGMA user_version"));
    RETURN_IF_ERROR(
        CheckFormatVersion(Printable(path_), absl::SimpleAtoi(version, &version_) ? version_ : 0));
    ASSIGN_OR_RETURN(const std::string verdict, Ask("PRAGMA integrity_check(1)"));
    if (verdict == "ok") return absl::OkStatus();
    return absl::DataLossError(absl::StrCat(Printable(path_), " is damaged: ", Printable(verdict)));
  }

  // The checkpoint writes every page of the log again and syncs it.
  absl::Status StartWriting() override {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(RewriteLog());
    // An older release would drop what it does not know.
    if (version_ < kStoreFormatVersion)
      RETURN_IF_ERROR(Execute(absl::StrCat("PRAGMA user_version = ", kStoreFormatVersion)));
    RETURN_IF_ERROR(Execute("PRAGMA wal_checkpoint(TRUNCATE)"));
    ASSIGN_OR_RETURN(put_, Prepare("INSERT OR REPLACE INTO entries VALUES (?, ?)", {}));
    CheckpointOnClose(true);
    return write_status_ = absl::OkStatus();
  }

  absl::Status Put(const std::string& key, absl::string_view value) override {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(write_status_);
    sqlite3_reset(put_.get());
    sqlite3_bind_text(put_.get(), 1, key.c_str(), -1, SQLITE_STATIC);
    sqlite3_bind_blob64(put_.get(), 2, value.data(), value.size(), SQLITE_STATIC);
    return Commit(put_);
  }

  absl::StatusOr<std::vector<StoreEntry>> Read(const std::string& from,
                                               const std::string& to) override {
    const std::lock_guard lock(mutex_);
    return Select("SELECT key, value, length(value)", from, to);
  }

  absl::StatusOr<bool> EraseSome(const std::string& from, const std::string& to,
                                 bool scrub) override {
    const std::lock_guard lock(mutex_);
    RETURN_IF_ERROR(write_status_);
    ASSIGN_OR_RETURN(const std::vector<StoreEntry> doomed,
                     Select("SELECT key, '', length(value)", from, to));
    if (doomed.empty()) return false;
    RETURN_IF_ERROR(Execute(scrub ? "PRAGMA secure_delete = ON" : "PRAGMA secure_delete = FAST"));
    ASSIGN_OR_RETURN(
        const Statement erase,
        Prepare("DELETE FROM entries WHERE key >= ? AND key <= ?", {&from, &doomed.back().key}));
    RETURN_IF_ERROR(Commit(erase));
    return true;
  }

 private:
  // `columns` gives a key, a value and the size to count it as.
  absl::StatusOr<std::vector<StoreEntry>> Select(const std::string& columns,
                                                 const std::string& from,
                                                 const std::string& to) const {
    const std::string sql = columns + " FROM entries WHERE key >= ? AND key < ? ORDER BY key";
    ASSIGN_OR_RETURN(const Statement select, Prepare(sql.c_str(), {&from, &to}));
    std::vector<StoreEntry> entries;
    for (size_t bytes = 0; bytes < kBytesPerCall && entries.size() < kEntriesPerCall;
         bytes += sqlite3_column_int64(select.get(), 2)) {
      const int result = sqlite3_step(select.get());
      RETURN_IF_ERROR(Check(result));
      if (result == SQLITE_DONE) break;
      entries.push_back({Column(select, 0), Column(select, 1)});
    }
    return entries;
  }

  // After a failed sync, Linux shows data that it will never write. A checkpoint would copy it into
  // the file while the log on disk lacks it, and a loss of power then would leave half a commit.
  absl::Status RewriteLog() {
    sqlite3_file* log = nullptr;
    sqlite3_file_control(database_.get(), "main", SQLITE_FCNTL_JOURNAL_POINTER,
                         static_cast<void*>(&log));
    if (log == nullptr || log->pMethods == nullptr) return absl::OkStatus();
    const sqlite3_io_methods& file = *log->pMethods;
    sqlite3_int64 size = 0;
    int result = file.xFileSize(log, &size);
    std::string block(1 << 16, '\0');
    for (sqlite3_int64 at = 0; result == SQLITE_OK && at < size; at += std::ssize(block)) {
      const int bytes = static_cast<int>(std::min<sqlite3_int64>(std::ssize(block), size - at));
      result = file.xRead(log, block.data(), bytes, at);
      if (result == SQLITE_OK) result = file.xWrite(log, block.data(), bytes, at);
    }
    if (result == SQLITE_OK) result = file.xSync(log, SQLITE_SYNC_NORMAL);
    if (result == SQLITE_OK) return absl::OkStatus();
    return absl::UnavailableError(absl::StrCat(Printable(path_), "-wal: ", sqlite3_errstr(result)));
  }

  void CheckpointOnClose(bool wanted) {
    sqlite3_db_config(database_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, wanted ? 0 : 1, nullptr);
  }

  absl::Status Check(int result) const {
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
      return absl::OkStatus();
    const std::string cause = sqlite3_errmsg(database_.get());
    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB) {
      return absl::DataLossError(absl::StrCat(Printable(path_), " is damaged: ", cause));
    }
    const int error = sqlite3_system_errno(database_.get());
    return absl::UnavailableError(
        absl::StrCat(Printable(path_), ": ", cause,
                     error == 0 ? "" : " (" + std::generic_category().message(error) + ")"));
  }

  absl::Status Commit(const Statement& statement) {
    write_status_ = Check(sqlite3_step(statement.get()));
    if (!write_status_.ok()) CheckpointOnClose(false);
    return write_status_;
  }

  absl::Status Execute(const std::string& sql) const {
    return Check(sqlite3_exec(database_.get(), sql.c_str(), nullptr, nullptr, nullptr));
  }

  absl::StatusOr<Statement> Prepare(const char* sql,
                                    std::initializer_list<const std::string*> texts) const {
    sqlite3_stmt* prepared = nullptr;
    RETURN_IF_ERROR(Check(sqlite3_prepare_v2(database_.get(), sql, -1, &prepared, nullptr)));
    int position = 0;
    for (const std::string* const text : texts)
      sqlite3_bind_text(prepared, ++position, text->c_str(), -1, SQLITE_STATIC);
    return Statement(prepared, sqlite3_finalize);
  }

  absl::StatusOr<std::string> Ask(const char* sql) const {
    ASSIGN_OR_RETURN(const Statement question, Prepare(sql, {}));
    RETURN_IF_ERROR(Check(sqlite3_step(question.get())));
    return Column(question, 0);
  }

  std::string path_;
  int version_ = kStoreFormatVersion;
  std::mutex mutex_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> database_{nullptr, sqlite3_close};
  Statement put_{nullptr, sqlite3_finalize};
  absl::Status write_status_ = absl::InternalError("the store was not opened for writing");
};

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> CreateSqliteStore(const std::string& path, const char* vfs) {
  auto store = std::make_unique<SqliteStore>(path);
  RETURN_IF_ERROR(store->Open(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, vfs));
  RETURN_IF_ERROR(store->Initialize());
  RETURN_IF_ERROR(store->StartWriting());
  return store;
}

absl::StatusOr<std::unique_ptr<Store>> OpenSqliteStore(const std::string& path, const char* vfs) {
  auto store = std::make_unique<SqliteStore>(path);
  RETURN_IF_ERROR(store->Open(path, SQLITE_OPEN_READWRITE, vfs));
  RETURN_IF_ERROR(store->Verify());
  return store;
}

absl::StatusOr<std::unique_ptr<Store>> OpenSqliteBackup(const std::string& path) {
  auto store = std::make_unique<SqliteStore>(path);
  const std::string escaped = absl::StrReplaceAll(std::filesystem::absolute(path).string(),
                                                  {{"%", "%25"}, {"?", "%3F"}, {"#", "%23"}});
  RETURN_IF_ERROR(store->Open(absl::StrCat("file://", escaped, "?immutable=1"),
                              SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr));
  RETURN_IF_ERROR(store->Verify());
  return store;
}

}  // namespace fairshare
