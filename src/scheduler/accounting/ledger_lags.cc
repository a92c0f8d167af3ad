// The part of the Ledger that brings lags, and the keys that depend on them, up to date.
#include "scheduler/accounting/ledger.h"

namespace fairshare {

// A key is never staler than a small part of the horizon. With short jobs that would still be many
// turns in a row, so they are also settled whenever the changes since have paid for it.
void Ledger::NoteTime() {
  if (lags_settled_ == absl::InfinitePast()) lags_settled_ = now_;
  since_settled_ = absl::ToDoubleSeconds(now_ - lags_settled_);
  constexpr double kLongestSeconds = 120;
  constexpr double kSecondsForEach = 0.1;
  if (since_settled_ >= kLongestSeconds ||
      (changes_ > changes_when_settled_ + lags_.active() &&
       since_settled_ >= kSecondsForEach * static_cast<double>(lags_.active())))
    SettleLags();
}

void Ledger::SettleLags() {
  if (since_settled_ > 0) lags_.Settle(since_settled_, tree_.capacity());
  lags_settled_ = now_;
  since_settled_ = 0;
  changes_when_settled_ = changes_;
  const auto weigh = [&](Contender& contender) {
    if (contender.parts.empty()) Lags::Close(contender);
    WeighLag(contender);
    Rekey(contender);
  };
  // Children first, since a parent's key draws on theirs.
  for (size_t left = tree_.queues().size(); left > 0; --left) {
    Queue& queue = *tree_.queues()[left - 1];
    if (queue.lag == nullptr) continue;
    for (auto& [name, user] : queue.users) weigh(user);
    weigh(queue);
  }
  if (now_ < lags_listed_ + absl::Minutes(1)) return;
  lags_listed_ = now_;
  lags_.ListChanged(kinds_, changed_lags_);
}

void Ledger::RemoveIdleUsers() {
  for (const auto& [id, user] : maybe_idle_users_) {
    if (user->apps > 0) continue;
    Lags::Close(*user);
    user->parent->users.erase(user->parent->users.find(*user->user));
  }
  maybe_idle_users_.clear();
}

}  // namespace fairshare
