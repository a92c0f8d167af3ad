#include "store/history/database.h"

#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"

namespace fairshare {

int64_t Database::Row::Integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}
double Database::Row::Real(int column) const { return sqlite3_column_double(statement_, column); }

absl::string_view Database::Row::Bytes(int column) const {
  const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

bool Database::Row::Parse(int column, google::protobuf::MessageLite& message) const {
  const absl::string_view bytes = Bytes(column);
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path) {
  // SQLite gives its log the permissions of the file. Closing one that it has open would drop its
  // locks.
  if (mknod(path.c_str(), S_IFREG | S_IRUSR | S_IWUSR, 0) != 0 && errno != EEXIST)
    return FileError("make", path);
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(path.c_str(), &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  auto database = std::make_unique<Database>(connection);
  RETURN_IF_ERROR(database->Check(result));
  constexpr int kPatienceMillis = 5000;
  sqlite3_busy_timeout(connection, kPatienceMillis);
  return database;
}

Database::~Database() {
  for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
  sqlite3_close(connection_);
}

absl::Status Database::Check(int result) const {
  if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE) return absl::OkStatus();
  const bool is_damaged = result == SQLITE_CORRUPT || result == SQLITE_NOTADB;
  return {
      is_damaged ? absl::StatusCode::kDataLoss : absl::StatusCode::kInternal,
      absl::StrCat("the daemon cannot use its index of history: ", sqlite3_errmsg(connection_))};
}

absl::Status Database::Script(const char* sql) {
  return Check(sqlite3_exec(connection_, sql, nullptr, nullptr, nullptr));
}

absl::Status Database::Run(absl::string_view sql, absl::Span<const Value> values,
                           absl::FunctionRef<bool(const Row&)> visit) {
  sqlite3_stmt*& kept = statements_[sql];
  if (kept == nullptr)
    RETURN_IF_ERROR(Check(
        sqlite3_prepare_v2(connection_, sql.data(), static_cast<int>(sql.size()), &kept, nullptr)));
  sqlite3_stmt* const statement = kept;
  // To SQLite a null pointer is NULL, and not an empty text.
  const auto start = [](absl::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  for (int place = 1; const Value& value : values) {
    if (const auto* const integer = std::get_if<int64_t>(&value))
      sqlite3_bind_int64(statement, place, *integer);
    if (const auto* const real = std::get_if<double>(&value))
      sqlite3_bind_double(statement, place, *real);
    if (const auto* const text = std::get_if<absl::string_view>(&value))
      sqlite3_bind_text64(statement, place, start(*text), text->size(), SQLITE_STATIC, SQLITE_UTF8);
    if (const auto* const blob = std::get_if<Blob>(&value))
      sqlite3_bind_blob64(statement, place, start(blob->bytes), blob->bytes.size(), SQLITE_STATIC);
    ++place;
  }
  int result = sqlite3_step(statement);
  while (result == SQLITE_ROW && visit(Row(statement))) result = sqlite3_step(statement);
  absl::Status status = Check(result);
  sqlite3_reset(statement);
  return status;
}

bool Database::changed() const { return sqlite3_changes(connection_) > 0; }

}  // namespace fairshare
