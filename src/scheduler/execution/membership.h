// Nodes entering and leaving service: by their own word, by an operator's, or by falling silent.
#pragma once

#include <optional>

#include "scheduler/execution/executor.h"

namespace fairshare {

// Frees the room of all that the node runs and no app holds.
void ClearLeftovers(Node& node);

class Membership {
 public:
  Membership(Tables& tables, Ledger& ledger, ShareKeeper& shares, Placer& placer, Holds& holds,
             Executor& executor, const Timeouts& timeouts)
      : tables_(tables),
        ledger_(ledger),
        shares_(shares),
        placer_(placer),
        holds_(holds),
        executor_(executor),
        timeouts_(timeouts) {}

  // Works out what it offers, from its facts.
  void Measure(Node& node);
  // Puts a lost or new node into the cluster, at the size and with the labels that its facts give.
  void Admit(Node& node);
  // Takes it out again. Its allocations stay, so that it can be admitted at another size.
  void Withdraw(Node& node);
  // Ends all that runs there. Unless the node is known to have stopped it, it `may_still_run`.
  void LoseWork(Node& node, EndReason reason, bool may_still_run);
  void LoseNode(Node& node, bool may_still_run);
  // Nothing can reach the node for now, so work that it has not been told of goes back in line.
  void Disconnect(Node& node);

  // The node has been heard from, and the core knows what it runs.
  void MarkReady(Node& node);
  // The core no longer knows that, so the node gets no new work until it registers.
  void AwaitRegistration(Node& node);
  void WatchForSilence(Node& node);
  void OnSilenceTimer(NodeId id);

  // A node that drains takes no new work and is no part of the capacity that the queues share.
  void SetDrain(Node& node, std::optional<Drain> drain);
  void WatchDrain(const Node& node);
  void OnDrainTimer(NodeId id);

  // Brings the tree, the shapes and the shares up to date with the time and with any number of
  // nodes that have come or gone. Returns whether any has.
  bool ApplyChanges();

 private:
  void EnterService(Node& node);
  void LeaveService(Node& node);
  void MarkUnreachable(Node& node);
  void TakeBackUntold(Node& node);

  Tables& tables_;
  Ledger& ledger_;
  ShareKeeper& shares_;
  Placer& placer_;
  Holds& holds_;
  Executor& executor_;
  Timeouts timeouts_;
  RecentHeavy capacities_;
  bool cluster_changed_ = false;
  absl::Time mass_silence_seen_ = absl::InfinitePast();
};

}  // namespace fairshare
