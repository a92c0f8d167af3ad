#include "store/fake_disk.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace fairshare {

struct FakeDisk::Handle {
  static Handle& Of(sqlite3_file* file) { return *reinterpret_cast<Handle*>(file); }

  sqlite3_file base;
  FakeDisk* disk;
  File* file;
};

const sqlite3_io_methods& FakeDisk::Methods() {
  static const sqlite3_io_methods kMethods = {
      .iVersion = 1,
      .xClose = [](sqlite3_file*) { return SQLITE_OK; },
      .xRead =
          [](sqlite3_file* file, void* out, int size, sqlite3_int64 offset) {
            const std::string& content = Handle::Of(file).file->visible;
            std::memset(out, 0, size);
            const size_t copied = content.copy(static_cast<char*>(out), size,
                                               std::min<size_t>(offset, content.size()));
            return copied == static_cast<size_t>(size) ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
          },
      .xWrite =
          [](sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
            return Handle::Of(file).disk->Change(
                *Handle::Of(file).file,
                {static_cast<size_t>(offset), std::string(static_cast<const char*>(data), size)});
          },
      .xTruncate =
          [](sqlite3_file* file, sqlite3_int64 size) {
            return Handle::Of(file).disk->Change(*Handle::Of(file).file,
                                                 {static_cast<size_t>(size), ""});
          },
      .xSync = [](sqlite3_file* file,
                  int) { return Handle::Of(file).disk->Sync(*Handle::Of(file).file); },
      .xFileSize =
          [](sqlite3_file* file, sqlite3_int64* size) {
            *size = std::ssize(Handle::Of(file).file->visible);
            return SQLITE_OK;
          },
      .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
      .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
      .xCheckReservedLock = [](sqlite3_file*, int* locked) { return *locked = 0; },
      .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
      .xSectorSize = [](sqlite3_file*) { return 4096; },
      .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; }};
  return kMethods;
}

FakeDisk::FakeDisk(uint64_t seed) : dice_(seed), vfs_(*sqlite3_vfs_find(nullptr)) {
  vfs_.zName = kName;
  vfs_.szOsFile = sizeof(Handle);
  vfs_.pAppData = this;
  vfs_.xOpen = [](sqlite3_vfs* vfs, const char* name, sqlite3_file* file, int flags, int* granted) {
    auto* const disk = static_cast<FakeDisk*>(vfs->pAppData);
    Handle::Of(file) = {.base = {&Methods()}, .disk = disk, .file = &disk->files_[name]};
    if (granted != nullptr) *granted = flags;
    return SQLITE_OK;
  };
  vfs_.xDelete = [](sqlite3_vfs* vfs, const char* name, int) {
    auto* const disk = static_cast<FakeDisk*>(vfs->pAppData);
    if (!disk->MayOperate()) return SQLITE_IOERR_DELETE;
    disk->files_.erase(name);
    return SQLITE_OK;
  };
  vfs_.xAccess = [](sqlite3_vfs* vfs, const char* name, int, int* exists) {
    *exists = static_cast<int>(static_cast<FakeDisk*>(vfs->pAppData)->files_.count(name));
    return SQLITE_OK;
  };
  vfs_.xFullPathname = [](sqlite3_vfs*, const char* name, int size, char* out) {
    sqlite3_snprintf(size, out, "%s", name);
    return SQLITE_OK;
  };
  sqlite3_vfs_register(&vfs_, 0);
}

FakeDisk::~FakeDisk() { sqlite3_vfs_unregister(&vfs_); }

bool FakeDisk::MayOperate() {
  if (failing()) return false;
  if (operations_left_ > 0) --operations_left_;
  return true;
}

void FakeDisk::Apply(const Write& write, std::string& content) {
  content.resize(write.data.empty() ? write.offset
                                    : std::max(content.size(), write.offset + write.data.size()));
  content.replace(write.offset, write.data.size(), write.data);
}

int FakeDisk::Change(File& file, Write write) {
  if (!MayOperate()) return SQLITE_FULL;
  Apply(write, file.visible);
  file.unsynced.push_back(std::move(write));
  return SQLITE_OK;
}

int FakeDisk::Sync(File& file) {
  const bool works = MayOperate();
  for (const Write& write : std::exchange(file.unsynced, {})) {
    if (works) Apply(write, file.durable);
  }
  return works ? SQLITE_OK : SQLITE_IOERR_FSYNC;
}

void FakeDisk::LosePower() {
  const int one_kept_in = dice_.Pick({1, 2, 1'000'000});
  for (auto& [name, file] : files_) {
    for (Write& write : std::exchange(file.unsynced, {})) {
      if (write.data.size() > 512 && dice_.OneIn(20)) write.data.resize(512);
      if (dice_.OneIn(one_kept_in)) Apply(write, file.durable);
    }
    file.visible = file.durable;
  }
}

bool FakeDisk::Holds(const std::string& text) const {
  return std::ranges::any_of(files_, [&](const auto& file) {
    return file.second.visible.find(text) != std::string::npos;
  });
}

size_t FakeDisk::bytes() const {
  size_t bytes = 0;
  for (const auto& [name, file] : files_) bytes += file.visible.size();
  return bytes;
}

}  // namespace fairshare
