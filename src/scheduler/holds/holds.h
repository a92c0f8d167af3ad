// Owns the room that is spoken for. It only records: planning decides what is held.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "absl/container/btree_map.h"
#include "scheduler/placement/placer.h"
#include "scheduler/tables/tables.h"

namespace fairshare {

class Holds {
 public:
  Holds(Tables& tables, Ledger& ledger, Placer& placer)
      : tables_(tables), ledger_(ledger), placer_(placer) {}

  Hold& Make(Request& request, int64_t count, Triggers triggers = {});
  // A hold that preempts goes before a plain one that is there, but leaves it what it has gathered.
  // A plain one goes before the far ones that are there.
  void SetSites(Hold& hold, std::vector<Site> sites);
  // When the work in its way will have ended. See Hold for the three.
  void SetGap(Hold& hold, absl::Time gap_ends, bool certain, bool far);
  void SetCount(Hold& hold, int64_t count);
  // Takes these off its count and its sites. It goes with the last.
  void Shrink(Hold& hold, absl::Span<const Site> sites);
  // Its victims that have not been stopped yet are spared.
  void Drop(Hold& hold);
  void DropAllOf(const Request& request);
  void DropAllOf(const App& app);
  void DropAllOn(const Node& node);
  // The request has fewer pending than are held for.
  void Trim(Request& request);

  // Work that was granted at this time has left the node.
  void NoteRoomOn(const Node& node, absl::Time granted);
  bool MayStart() const {
    return !gained_room_.empty() ||
           (!watch_all_nodes_.empty() && watched_at_ != placer_.index().room_version());
  }
  // The ids of those that may have their room by now, the ones that preempt first.
  std::vector<uint64_t> TakeStartable();

  // A mark for planning: something has changed that bears on what should be held.
  void NoteChange() { ++changes_; }
  uint64_t changes() const { return changes_; }

  std::map<uint64_t, Hold>& by_id() { return by_id_; }
  const std::map<uint64_t, Hold>& by_id() const { return by_id_; }
  uint64_t last_id() const { return last_id_; }
  // It rises whenever a hold changes.
  uint64_t version() const { return version_; }
  size_t preempting() const { return preempting_; }

 private:
  void AddTo(Hold& hold, const Site& site);
  void ResizeOn(Hold& hold, Node& node, int64_t count);

  Tables& tables_;
  Ledger& ledger_;
  Placer& placer_;
  std::map<uint64_t, Hold> by_id_;
  uint64_t last_id_ = 0;
  uint64_t version_ = 0;
  uint64_t changes_ = 0;
  size_t preempting_ = 0;
  std::set<uint64_t> gained_room_;  // Since they were last tried.
  // Gangs, and those under a max or limit: room anywhere may let them start, and the search cannot
  // tell.
  absl::btree_map<uint64_t, const Hold*> watch_all_nodes_;
  uint64_t watched_at_ = 0;  // NodeIndex::room_version() when those were last tried.
};

const NodeHold* HoldOn(const Hold& hold, const Node& node);

// The one that is to start first, or null.
inline const NodeHold* PlainHoldOn(const Node& node) {
  const auto found = std::ranges::find_if(
      node.holds, [](const NodeHold& on_node) { return !on_node.hold->preempts(); });
  return found == node.holds.end() ? nullptr : &*found;
}

// What a request that preempts on this node must leave to the plain hold there.
Quantities YieldedOn(const Node& node, const Request& request);

}  // namespace fairshare
