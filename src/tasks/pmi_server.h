// Version 1 of the Process Management Interface, by which MPICH and its kin find each other.
#pragma once

#include <barrier>
#include <map>
#include <mutex>

#include "tasks/world.h"

namespace fairshare {

class PmiServer {
 public:
  explicit PmiServer(const World& world);

  // Answers one task until it closes its socket. Each has a thread.
  void Serve(int socket);

 private:
  using Fields = std::map<std::string, std::string>;

  struct Exchange {
    void operator()() const noexcept { server.ShareNewValues(); }
    PmiServer& server;
  };

  std::string Answer(Fields request);
  void ShareNewValues();

  const World& world_;
  std::mutex mutex_;
  Fields values_;
  std::string unshared_;  // A line for each key, and one for its value.
  int rounds_ = 0;
  std::barrier<Exchange> barrier_{world_.step().tasks_size(), Exchange{*this}};
};

}  // namespace fairshare
