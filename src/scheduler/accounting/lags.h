// Remembers who is owed what. A contender's lag is the integral of (due - usage), where its due is
// its part, by fair share, of what it and the siblings that it competes with really got. So room
// that lies idle, or that nobody else wanted, is owed to nobody.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "resources/kind_table.h"
#include "scheduler/model/facts.h"
#include "scheduler/model/queue.h"

namespace fairshare {

// Sets what the contender's lag adds to the standing of each of its parts.
void WeighLag(Contender& contender);

class Lags {
 public:
  // The contender must have a lag before it is charged for anything.
  void Open(Contender& contender);
  // It is about to be freed.
  static void Close(Contender& contender);

  // Books the `seconds` since the last call, by the shares and the waiting work that there are now.
  void Settle(double seconds, const Quantities& capacity);

  // Null if it has had no work.
  const Lag* Of(const Queue& queue) const {
    return queue.lag != nullptr ? queue.lag : OfQueueAt(queue.path);
  }
  const Lag* OfQueueAt(const std::string& path) const;
  const Lag* Of(const Queue& leaf, const std::string& user) const;
  // Calls `visit(lowercase path of the leaf, name, lag)` for each.
  template <typename Visitor>
  void VisitUsers(const Visitor& visit) const {
    for (const auto& [leaf, family] : families_) {
      for (const auto& [name, entry] : family.by_name) {
        if (entry.of_user) visit(leaf, name, entry);
      }
    }
  }
  // Those that a settlement has to look at.
  size_t active() const { return active_; }

  void Restore(const LagFacts& facts, const KindTable& kinds);
  // Appends those that have changed much since they were last listed, and lets the faded ones rest.
  void ListChanged(const KindTable& kinds, std::vector<LagFacts>& changed);
  // Forgets what idle contenders have had, if there are more than `most` of them.
  void ForgetIdle(size_t most);

 private:
  struct Fading;
  struct Entry : Lag {
    bool active = false;
    bool of_user = false;
    RealQuantities stored{};
    double unwaited_seconds = 0;  // Since it last had work waiting.
    // Of the last settlement.
    RealQuantities got{};
    RealQuantities short_by{};
    KindSet contended;
    KindSet waited;
  };
  // The children of one queue.
  struct Family {
    std::map<std::string, Entry> by_name;
    std::vector<std::pair<const std::string, Entry>*> active;
  };

  Entry& Activate(const std::string& parent, const std::string& name);
  const Lag* Find(const std::string& parent, const std::string& name) const;
  // What it got since the last time.
  static void Measure(Entry& entry, KindSet kinds, double seconds);
  static void Divide(const Family& family, Kind kind, double seconds);
  static void Book(Entry& entry, Kind kind, const Fading& fading, double least);
  static void AddToTotals(const Family& family, Kind kind);

  std::map<std::string, Family> families_;  // By lowercase path, so parents come first.
  size_t active_ = 0;
  size_t size_ = 0;
};

}  // namespace fairshare
