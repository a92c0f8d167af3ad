// What nodes tell the core, and what operators ask of them.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "scheduler/execution/bookings.h"
#include "scheduler/execution/membership.h"
#include "scheduler/execution/steering.h"

namespace fairshare {

struct Heartbeat {
  uint64_t sequence = 0;  // One more than the last, or than the registration's. 0 skips the check.
  AllocationId order_cursor{};
  absl::Span<const Exit> exits;
};

class NodeCommands {
 public:
  NodeCommands(Tables& tables, Placer& placer, Holds& holds, Executor& executor,
               Membership& membership, Steering& steering, Bookings& bookings)
      : tables_(tables),
        placer_(placer),
        holds_(holds),
        executor_(executor),
        membership_(membership),
        steering_(steering),
        bookings_(bookings) {}

  // All or nothing. Registering again is how a node changes size and how it resyncs.
  absl::Status Register(std::vector<Registration> registrations);
  // The node leaves the cluster, having stopped its work.
  absl::Status Unregister(absl::string_view name);
  // Afterwards `node.must_register` says whether to ask the node for a resync.
  absl::Status Beat(Node& node, const Heartbeat& heartbeat);

  // It lasts through restarts of the node. Draining again replaces only what it gives.
  absl::StatusOr<const Node*> Drain(absl::string_view name, fairshare::Drain drain);
  absl::StatusOr<const Node*> Undrain(absl::string_view name);
  // With `force`, what runs there is lost. Otherwise the node must be empty.
  absl::Status Remove(absl::string_view name, bool force);

  // These two pass over what does not run there.
  void NoteUse(const Node& node, AllocationId id, const Use& use);
  void Protect(const Node& node, AllocationId id);

  absl::StatusOr<const Booking*> Book(Booking booking);
  absl::Status Unbook(const std::string& name);

 private:
  Allocation* FindRunning(const Node& node, AllocationId id) const;
  void ApplyExit(Node& node, const Exit& exit);
  void ApplyExit(Allocation& allocation, const Exit& exit);
  Node& JoinOrResize(NodeSpec spec);
  void Reconcile(Node& node, const Registration& report);

  Tables& tables_;
  Placer& placer_;
  Holds& holds_;
  Executor& executor_;
  Membership& membership_;
  Steering& steering_;
  Bookings& bookings_;
};

}  // namespace fairshare
