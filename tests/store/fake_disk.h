// A file system for SQLite, in memory, that loses what has not been synced.
#pragma once

#include <sqlite3.h>

#include <map>
#include <string>
#include <vector>

#include "support/dice.h"

namespace fairshare {

// Only one may exist at a time.
class FakeDisk {
 public:
  static constexpr const char* kName = "fake-disk";

  explicit FakeDisk(uint64_t seed);
  FakeDisk(const FakeDisk&) = delete;
  FakeDisk& operator=(const FakeDisk&) = delete;
  ~FakeDisk();

  // After this many more writes and syncs, all fail until Repair. A failed sync does what Linux
  // does: the data can still be read, but will never reach the disk.
  void FailAfter(int operations) { operations_left_ = operations; }
  void Repair() { operations_left_ = -1; }
  bool failing() const { return operations_left_ == 0; }

  // Each unsynced write is lost, kept or torn. Every file must be closed.
  void LosePower();

  size_t bytes() const;
  bool Holds(const std::string& text) const;

 private:
  struct Write {
    size_t offset = 0;
    std::string data;  // Empty for a truncation to `offset`.
  };
  struct File {
    std::string visible;
    std::string durable;
    std::vector<Write> unsynced;
  };
  struct Handle;

  static void Apply(const Write& write, std::string& content);
  static const sqlite3_io_methods& Methods();
  bool MayOperate();
  int Change(File& file, Write write);
  int Sync(File& file);

  Dice dice_;
  sqlite3_vfs vfs_;
  std::map<std::string, File> files_;
  int operations_left_ = -1;
};

}  // namespace fairshare
