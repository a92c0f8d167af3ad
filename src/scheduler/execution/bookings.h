// Nodes that are kept for one queue, or for maintenance, for a time. FindBooking keeps work off
// them.
#pragma once

#include "scheduler/execution/executor.h"

namespace fairshare {

// Gives the node the bookings that cover it.
void ListBookingsOf(Node& node, const Tables& tables);

class Bookings {
 public:
  Bookings(Tables& tables, Placer& placer, Holds& holds, Executor& executor)
      : tables_(tables), placer_(placer), holds_(holds), executor_(executor) {}

  // It must have been checked. It replaces one of the same name.
  const Booking& Add(Booking booking);
  void Remove(const std::string& name);
  void OnTimer();

 private:
  void ReviewNodes();

  Tables& tables_;
  Placer& placer_;
  Holds& holds_;
  Executor& executor_;
};

}  // namespace fairshare
