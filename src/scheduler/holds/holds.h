// Owns the room that is spoken for. It only records: planning decides what is held.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "scheduler/placement/placer.h"
#include "scheduler/tables/tables.h"

namespace fairshare {

class Holds {
 public:
  Holds(Tables& tables, Ledger& ledger, Placer& placer)
      : tables_(tables), ledger_(ledger), placer_(placer) {}

  Hold& Make(Request& request, int64_t count, Triggers triggers = {});
  // A hold that preempts goes before a plain one that is there, but leaves it what it has gathered.
  void SetSites(Hold& hold, std::vector<Site> sites);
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
  void NoteChange() { stale_ = true; }
  bool stale() const { return stale_; }
  void set_stale(bool stale) { stale_ = stale; }

  std::map<uint64_t, Hold>& by_id() { return by_id_; }
  const std::map<uint64_t, Hold>& by_id() const { return by_id_; }
  uint64_t last_id() const { return last_id_; }
  // It rises whenever a hold changes.
  uint64_t version() const { return version_; }
  // The plain hold that may have all it needs. The others share a tenth of the cluster.
  Hold* lead() const { return lead_; }
  void set_lead(Hold* lead) { lead_ = lead; }
  // Of all plain holds.
  const Quantities& plain_need() const { return plain_need_; }

 private:
  void AddTo(Hold& hold, const Site& site);
  void ResizeOn(Hold& hold, Node& node, int64_t count);

  Tables& tables_;
  Ledger& ledger_;
  Placer& placer_;
  std::map<uint64_t, Hold> by_id_;
  uint64_t last_id_ = 0;
  uint64_t version_ = 0;
  bool stale_ = false;
  Hold* lead_ = nullptr;
  Quantities plain_need_;
  std::set<uint64_t> gained_room_;  // Since they were last tried.
  // Gangs, and those under a max: room anywhere may let them start, and the search cannot tell.
  std::set<uint64_t> watch_all_nodes_;
  uint64_t watched_at_ = 0;  // NodeIndex::room_version() when those were last tried.
};

const NodeHold* HoldOn(const Hold& hold, const Node& node);

inline const NodeHold* PlainHoldOn(const Node& node) {
  return node.holds.empty() || node.holds.back().hold->preempts() ? nullptr : &node.holds.back();
}

// What a request that preempts on this node must leave to the plain hold there.
Quantities YieldedOn(const Node& node, const Request& request);

}  // namespace fairshare
