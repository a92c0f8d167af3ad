// Nodes entering and leaving the cluster, by their own word or by falling silent.
#pragma once

#include "scheduler/state.h"

namespace fairshare {

// Puts a lost or new node into the cluster, at the size and with the labels that its facts give.
void Admit(State& state, Node& node);
// Takes it out again. Its allocations stay, so that it can be admitted at another size.
void Withdraw(State& state, Node& node);

// The part of each that counts its capacity and offers it for work, which a drain undoes alone.
void EnterService(State& state, Node& node);
void LeaveService(State& state, Node& node);

// Makes all that runs there pending again.
void LoseWork(State& state, Node& node, EndReason reason);
void LoseNode(State& state, Node& node);

// Frees the room of all that it runs and no app holds.
void ClearLeftovers(Node& node);

// The node has been heard from, and the core knows what it runs.
void MarkReady(State& state, Node& node);
// The core no longer knows that, so the node gets no new work until it registers.
void AwaitRegistration(State& state, Node& node);
void WatchForSilence(State& state, Node& node);
void OnSilenceTimer(State& state, NodeId id);

// Brings the tree and the shapes up to date with any number of admissions and withdrawals.
void ReviewCluster(State& state);

}  // namespace fairshare
