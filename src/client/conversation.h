// Joins this process's standard streams to commands in allocations, through restarts of the daemon
// and of agents.
#pragma once

#include <functional>

#include "api/relay.h"
#include "client/blocked_signals.h"

namespace fairshare {

// This process's input. It is kept, so that a new tunnel or a new attempt can have it again.
class KeptInput {
 public:
  // Sends what it can. Returns the descriptor to wait for, or -1.
  absl::StatusOr<int> Feed(Relay& relay);
  // For a terminal, whose keys must not be typed twice.
  void StartOverAt(int64_t position);

 private:
  std::string kept_;
  int64_t start_ = 0;
  bool has_ended_ = false;
};

struct Conversation {
  KeptInput* input = nullptr;  // Without one the command's input is empty.
  bool is_terminal = false;
  // The number of each new signal for the command, or 0. SIGKILL also ends the wait for a tunnel.
  std::function<int()> next_signal = [] { return 0; };
};

// Returns the command's exit status.
absl::StatusOr<int> Converse(Client client, v1::Opening opening, const Conversation& how);

// Runs them all at once, with this process's input for the first, and returns the worst status. It
// passes on the signals that `signals` has blocked. With `all_or_none`, the first failure ends the
// rest.
absl::StatusOr<int> ConverseWithAll(const Signals& signals, const Client& client,
                                    const std::vector<v1::Opening>& openings, bool reads_input,
                                    bool all_or_none);

absl::Status SendSignal(const Client& client, const v1::Allocation& allocation,
                        const v1::Signal& signal);

// Undoes what a conversation with a terminal has done to this process's own. For any thread.
void RestoreTerminal();

}  // namespace fairshare
