// The node's ends of tunnels, each on a thread of its own.
#pragma once

#include <future>
#include <list>

#include "agent/workplace.h"
#include "api/relay.h"

namespace fairshare {

class Tunnels {
 public:
  explicit Tunnels(const Workplace& workplace) : workplace_(workplace) {}
  Tunnels(const Tunnels&) = delete;
  Tunnels& operator=(const Tunnels&) = delete;
  // What they have started goes on.
  ~Tunnels();

  void Open(Client& client, const v1::TunnelOrder& order);

 private:
  struct Tunnel {
    std::shared_ptr<Relay> relay;
    std::future<void> work;
  };

  const Workplace& workplace_;
  uint64_t last_socket_ = 0;
  std::list<Tunnel> open_;
};

}  // namespace fairshare
