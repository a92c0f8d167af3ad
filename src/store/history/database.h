// One connection to the tables of history. It belongs to one thread at a time.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <string>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "google/protobuf/message_lite.h"

namespace fairshare {

class Database {
 public:
  struct Blob {
    absl::string_view bytes;
  };
  using Value = std::variant<int64_t, double, absl::string_view, Blob>;

  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t Integer(int column) const;
    double Real(int column) const;
    absl::string_view Bytes(int column) const;
    // False if the bytes are no such message.
    bool Parse(int column, google::protobuf::MessageLite& message) const;

   private:
    sqlite3_stmt* statement_;
  };

  // It makes a private file if there is none.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path);

  explicit Database(sqlite3* connection) : connection_(connection) {}
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  // Several statements with no values.
  absl::Status Script(const char* sql);
  // Calls `visit` with each row until it returns false. The statement is kept for the next time.
  absl::Status Run(
      absl::string_view sql, absl::Span<const Value> values,
      absl::FunctionRef<bool(const Row&)> visit = [](const Row& /*row*/) { return true; });
  // Whether the last statement changed a row.
  bool changed() const;

 private:
  absl::Status Check(int result) const;

  sqlite3* connection_;
  absl::flat_hash_map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace fairshare
