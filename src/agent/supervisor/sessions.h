// What reaches into an allocation from outside: its command's input, and further commands. Their
// pipes and terminals stay here, so they outlast the agent's restart, and agents are lent them.
#pragma once

#include <poll.h>

#include <functional>
#include <map>

#include "agent/supervisor/protocol.h"

namespace fairshare::supervisor {

// The descriptors that a process has as its standard three. -1 leaves one as it is.
using Standard = std::array<int, 3>;

class Sessions {
 public:
  // Starts a command, and returns its process.
  using Starter = std::function<pid_t(const Launch&, const Standard&)>;

  Sessions(const Launch& launch, Starter start) : launch_(launch), start_(std::move(start)) {}

  // Makes the pipe or the terminal that the allocation's own command is to have, if any.
  Standard OpenOwnInput();
  bool has_been_joined() const { return has_been_joined_; }
  // Connects to an agent's socket. Returns its wish if that is only a signal.
  std::optional<Launch> Answer(const std::string& socket_name);
  void Watch(std::vector<pollfd>& sources) const;
  // Does what agents have sent.
  void Obey();
  void NoteExit(pid_t process, int status);
  std::vector<pid_t> processes(const std::string& key_prefix = "") const;

 private:
  struct Session {
    SessionEnds ends = kNoEnds;
    bool is_terminal = false;
    pid_t process = 0;  // While it runs.
    std::optional<int> status;
    int socket = -1;
  };

  Standard MakeEnds(Session& session, int64_t input, bool with_output) const;
  Launch Completed(Launch wish) const;
  void Obey(const std::string& key, Session& session, char order);

  const Launch& launch_;
  Starter start_;
  std::map<std::string, Session> sessions_;
  bool has_been_joined_ = false;
};

}  // namespace fairshare::supervisor
