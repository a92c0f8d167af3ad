// What each user's apps take of the limits that all share. It also keeps one copy of each of a
// user's environments.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>
#include <string>

#include "absl/container/node_hash_map.h"
#include "scheduler/model/changes.h"
#include "scheduler/model/shape.h"

namespace fairshare {

struct UserLoad {
  struct SharedEnvironment {
    uint64_t id = 0;
    size_t bytes = 0;
    int64_t uses = 0;
    int64_t live_uses = 0;
  };

  // Of apps that have not retired.
  size_t apps = 0;
  size_t requests = 0;
  size_t bytes = 0;
  std::array<__int128_t, kLanes> demand{};
  std::map<KindSet, int64_t> kind_sets;
  std::map<Selector, int64_t> selectors;

  std::deque<App*> retired;  // Oldest first.
  size_t retired_bytes = 0;
  absl::node_hash_map<Environment, SharedEnvironment> environments;
};

// About what they take in memory, environments and requests aside.
size_t BytesOf(const AppSettings& settings);
size_t BytesOf(const RequestSpec& request);

class UserLoads {
 public:
  explicit UserLoads(Changes& changes) : changes_(changes) {}

  const UserLoad& Of(const std::string& user) const;

  // An app is added, then its requests. It retires while they still have their shapes. Only after
  // that are its environments erased, or it is forgotten.
  void Add(App& app);
  // Its command then shares its environment. That keeps a `stored_id`, if it has one.
  void Add(Request& request, uint64_t stored_id);
  void ChangeNumber(const Request& request, int64_t by);
  // With -1 before its resources change, and with 1 after.
  void Count(const Request& request, int64_t sign);
  void Retire(App& app);
  void EraseEnvironments(App& app);
  void Forget(App& app);

  void SkipEnvironmentsThrough(uint64_t id) { last_environment_ = std::max(last_environment_, id); }
  // The users who have had an app retire since the last call.
  bool any_grown() const { return !grown_.empty(); }
  std::set<std::string> TakeGrown() { return std::exchange(grown_, {}); }

 private:
  void DropUse(UserLoad& load, Request& request);

  Changes& changes_;
  absl::node_hash_map<std::string, UserLoad> by_user_;
  std::set<std::string> grown_;
  uint64_t last_environment_ = 0;
};

}  // namespace fairshare
