#include "scheduler/accounting/lags.h"

#include <algorithm>
#include <cmath>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "scheduler/accounting/keys.h"

namespace fairshare {
namespace {

// Siblings that compete for the same nodes.
struct Pot {
  uint64_t regions = 0;
  bool has_waiter = false;
  double shares = 0;
  double got = 0;
};

class Pots {
 public:
  void Add(Pot pot) {
    for (size_t left = pots_.size(); left > 0; --left) {
      Pot& other = pots_[left - 1];
      if ((other.regions & pot.regions) == 0) continue;
      pot = {pot.regions | other.regions, pot.has_waiter || other.has_waiter,
             pot.shares + other.shares, pot.got + other.got};
      other = pots_.back();
      pots_.pop_back();
    }
    pots_.push_back(pot);
  }
  const Pot& Of(uint64_t regions) const {
    return *std::ranges::find_if(pots_,
                                 [&](const Pot& pot) { return (pot.regions & regions) != 0; });
  }

 private:
  absl::InlinedVector<Pot, 2> pots_;
};

double ShareOf(const Contender& contender, Kind kind) {
  return contender.inverse_share[kind] > 0 ? 1 / contender.inverse_share[kind] : 0;
}

KindSet KindsWaitedFor(const Contender& contender) {
  KindSet kinds;
  for (const std::unique_ptr<Part>& part : contender.parts) {
    if (part->entry.linked()) kinds = kinds | part->kinds;
  }
  return kinds;
}

std::string EntryName(const Contender& contender) {
  return contender.is_user() ? *contender.user : absl::AsciiStrToLower(contender.queue->path);
}

std::string ParentOf(const Contender& contender) {
  return contender.parent == nullptr ? "" : EntryName(*contender.parent);
}

// Every debt is owed to somebody: what one side has been let off, the other is too.
template <typename Entries>
void Balance(const Entries& entries, Kind kind) {
  double credit = 0;
  double debt = 0;
  for (const auto* const entry : entries) {
    const double owed = entry->second.owed[kind];
    (owed > 0 ? credit : debt) += std::abs(owed);
  }
  if (credit == debt) return;
  for (auto* const entry : entries) {
    double& owed = entry->second.owed[kind];
    if (owed != 0 && (owed > 0) == (credit > debt))
      owed *= std::min(credit, debt) / std::max(credit, debt);
  }
}

}  // namespace

// How much of a lag is left after some time.
struct Lags::Fading {
  explicit Fading(double seconds)
      : while_contending(std::exp2(-seconds / (30 * 24 * 3600))),
        of_debt(std::exp2(-seconds / (24 * 3600))),
        of_credit(std::exp2(-seconds / 3600)) {}

  double while_contending;
  // Once it asks for no more than its share. A debt must outlast the gap between two jobs.
  double of_debt;
  double of_credit;  // Once it waits for nothing.
};

void WeighLag(Contender& contender) {
  const Totals& totals = contender.totals;
  const auto allocations =
      static_cast<double>(std::max<int64_t>(1, totals.running() + totals.pending()));
  for (const std::unique_ptr<Part>& part : contender.parts) {
    const Kind kind = part->main_kind;
    // A small lag must not become a large one because the share has shrunk.
    const double share = std::max(ShareOf(contender, kind), contender.lag->peak_share[kind] / 2);
    const double seconds =
        contender.inverse_share[kind] == 0 ? 0 : contender.lag->owed[kind] / share;
    // Rounding in the sums must not break a tie.
    part->owed_hours = std::round(seconds * 100) / (100 * 3600);
    // One share, and one allocation, since a grant can overshoot by that much.
    part->most_lag_term = 1 + static_cast<double>(totals.usage()[kind] + totals.wanted()[kind]) /
                                  allocations * contender.inverse_share[kind];
    part->lag_term = LagTerm(*part, part->owed_hours);
  }
}

Lags::Entry& Lags::Activate(const std::string& parent, const std::string& name) {
  Family& family = families_[parent];
  const auto [at, is_new] = family.by_name.try_emplace(name);
  if (is_new) ++size_;
  if (!std::exchange(at->second.active, true)) {
    family.active.push_back(&*at);
    ++active_;
  }
  return at->second;
}

void Lags::Open(Contender& contender) {
  if (contender.lag != nullptr) return;
  Entry& entry = Activate(ParentOf(contender), EntryName(contender));
  entry.of = &contender;
  entry.of_user = contender.is_user() && !contender.promoted;
  contender.lag = &entry;
}

void Lags::Close(Contender& contender) {
  if (contender.lag == nullptr) return;
  Lag& lag = *std::exchange(contender.lag, nullptr);
  for (Kind kind = 0; kind < kLanes; ++kind) {
    lag.delivered[kind] += contender.unsettled[kind];
    lag.due[kind] += std::exchange(contender.unsettled[kind], 0);
  }
  lag.of = nullptr;
}

// Sets how much less than its due each has had from its siblings.
void Lags::Divide(const Family& family, Kind kind, double seconds) {
  Pots pots;
  for (auto* const named : family.active) {
    Entry& entry = named->second;
    const Contender* const of = entry.of;
    if (of == nullptr || of->promoted || of->regions == 0) continue;
    const double share = ShareOf(*of, kind);
    const bool waited = entry.waited.Has(kind) && share > 0;
    if (!waited && entry.got[kind] <= share * seconds * (1 + 1e-6)) continue;
    entry.contended.Add(kind);
    pots.Add({of->regions, waited, share, entry.got[kind]});
  }
  for (auto* const named : family.active) {
    Entry& entry = named->second;
    if (!entry.contended.Has(kind)) continue;
    const Pot& pot = pots.Of(entry.of->regions);
    if (pot.has_waiter)
      entry.short_by[kind] = pot.got * ShareOf(*entry.of, kind) / pot.shares - entry.got[kind];
  }
}

void Lags::Book(Entry& entry, Kind kind, const Fading& fading, double least) {
  const Contender* const of = entry.of;
  double& owed = entry.owed[kind];
  const bool contends = entry.contended.Has(kind);
  entry.peak_share[kind] =
      std::max(entry.peak_share[kind] * fading.of_debt, contends ? ShareOf(*of, kind) : 0);
  if (owed > 0) {
    // A job that fills its share has nothing waiting while it runs, and is no less owed for that.
    constexpr double kLongestTurn = 24 * 3600;
    const bool is_busy = of != nullptr && of->totals.usage()[kind] > 0;
    owed *= contends || (is_busy && entry.unwaited_seconds < kLongestTurn) ? fading.while_contending
                                                                           : fading.of_credit;
  } else {
    const bool wants_more =
        contends && of->totals.usage()[kind] + of->totals.wanted()[kind] > of->fair_share[kind];
    owed *= wants_more ? fading.while_contending : fading.of_debt;
  }
  owed += entry.short_by[kind] * std::sqrt(fading.while_contending);
  if (std::abs(owed) < least) owed = 0;
}

// What the parent was short by is also missing from the due of its children.
void Lags::AddToTotals(const Family& family, Kind kind) {
  const auto first =
      std::ranges::find_if(family.active, [](auto* named) { return named->second.of; });
  if (first == family.active.end()) return;
  const Queue* const parent = (*first)->second.of->parent;
  const double above =
      parent == nullptr ? 0 : static_cast<const Entry*>(parent->lag)->short_by[kind];
  const auto part_of = [&](const Entry& entry) {
    if (above <= 0) return entry.got[kind] + entry.short_by[kind];
    return entry.waited.Has(kind) ? ShareOf(*entry.of, kind) : 0.0;
  };
  double parts = 0;
  for (const auto* const named : family.active) parts += above == 0 ? 0 : part_of(named->second);
  for (auto* const named : family.active) {
    Entry& entry = named->second;
    if (parts > 0) entry.short_by[kind] += above * part_of(entry) / parts;
    entry.delivered[kind] += entry.got[kind];
    entry.due[kind] += entry.got[kind] + entry.short_by[kind];
  }
}

void Lags::Measure(Entry& entry, KindSet kinds, double seconds) {
  Contender* const of = entry.of;
  entry.contended = {};
  entry.waited = of == nullptr ? KindSet() : KindsWaitedFor(*of);
  entry.unwaited_seconds = entry.waited.empty() ? entry.unwaited_seconds + seconds : 0;
  for (const Kind kind : kinds) {
    entry.short_by[kind] = 0;
    entry.got[kind] = of == nullptr ? 0
                                    : static_cast<double>(of->totals.usage()[kind]) * seconds +
                                          of->unsettled[kind];
  }
  if (of != nullptr) of->unsettled = {};
}

void Lags::Settle(double seconds, const Quantities& capacity) {
  // Of the whole cluster. Less is rounding, or has all but faded.
  constexpr double kLeastPartOfASecond = 1e-5;
  const Fading fading(seconds);
  const KindSet kinds = capacity.Kinds();
  for (auto& [path, family] : families_) {
    for (auto* const named : family.active) Measure(named->second, kinds, seconds);
    for (const Kind kind : family.active.size() > 1 ? kinds : KindSet())
      Divide(family, kind, seconds);
    for (const Kind kind : family.active.empty() ? KindSet() : kinds) {
      for (auto* const named : family.active)
        Book(named->second, kind, fading,
             kLeastPartOfASecond * static_cast<double>(capacity[kind]));
      Balance(family.active, kind);
      AddToTotals(family, kind);
    }
  }
}

const Lag* Lags::Find(const std::string& parent, const std::string& name) const {
  const auto family = families_.find(parent);
  if (family == families_.end()) return nullptr;
  const auto found = family->second.by_name.find(name);
  return found == family->second.by_name.end() ? nullptr : &found->second;
}

const Lag* Lags::Of(const Queue& leaf, const std::string& user) const {
  return Find(EntryName(leaf), user);
}

const Lag* Lags::OfQueueAt(const std::string& path) const {
  const std::string name = absl::AsciiStrToLower(path);
  const size_t dot = name.rfind('.');
  return Find(dot == std::string::npos ? "" : name.substr(0, dot), name);
}

void Lags::Restore(const LagFacts& facts, const KindTable& kinds) {
  Entry& entry = Activate(facts.parent, facts.name);
  for (const auto& [name, owed] : facts.owed) {
    if (const std::optional<Kind> kind = kinds.Find(name)) entry.owed[*kind] = owed;
  }
  entry.stored = entry.owed;
}

void Lags::ListChanged(const KindTable& kinds, std::vector<LagFacts>& changed) {
  constexpr double kLeastChange = 0.02;
  for (auto& [parent, family] : families_) {
    active_ -= std::erase_if(family.active, [&](auto* named) {
      Entry& entry = named->second;
      const RealQuantities& owed = entry.owed;
      const auto is_close = [](double a, double b) {
        return std::abs(a - b) <= kLeastChange * std::abs(a);
      };
      if (!std::ranges::equal(owed, entry.stored, is_close)) {
        entry.stored = owed;
        LagFacts& facts = changed.emplace_back(LagFacts{parent, named->first});
        for (Kind kind = 0; kind < kinds.size(); ++kind) {
          if (owed[kind] != 0) facts.owed[kinds.name(kind)] = owed[kind];
        }
      }
      entry.active = entry.of != nullptr || owed != RealQuantities{};
      return !entry.active;
    });
  }
}

void Lags::ForgetIdle(size_t most) {
  if (size_ - active_ <= most) return;
  for (auto& [path, family] : families_) {
    size_ -= std::erase_if(family.by_name, [](const auto& named) { return !named.second.active; });
  }
  std::erase_if(families_, [](const auto& family) { return family.second.by_name.empty(); });
}

}  // namespace fairshare
