// Fills the cluster in jumps instead of slivers.
//
// Between two events every queue grows along a straight line, so the fill can jump from one event
// to the next. An event is a max, a min or a demand being reached, a change of dominant kind, or a
// child drawing level with its siblings. Amounts are fractions of the cluster, and the *size* of a
// share is the sum over its kinds.
//
// Each child makes its parent an Offer: its key, called a level, and how fast it grows as that
// level rises. The parent merges the offers in a tournament, whose top says how the parent grows.
// Lifting the top level visits only the children with an event due; the rest catch up later.
#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>
#include <limits>
#include <vector>

#include "scheduler/shares/filler.h"

namespace fairshare {

template <int Width, size_t MostSets>
class EventFiller final : public ShareFiller {
 public:
  EventFiller(const Quantities& capacity, const std::vector<KindSet>& kind_sets, size_t size,
              double most)
      : kind_sets_(kind_sets), left_(most) {
    KindSet used;
    for (const KindSet kinds : kind_sets) used = used | kinds;
    for (const Kind kind : used& capacity.Kinds()) {
      for (size_t set = 0; set < kind_sets.size(); ++set) {
        sets_using_[lanes_.size()][set] = kind_sets[set].Has(kind);
      }
      lanes_.push_back({kind, static_cast<double>(capacity[kind])});
      available_.Add(kind);
    }
    members_.reserve(size);
  }

  int AddQueue(const FillerQueue& queue) override {
    const KindSet allowed_above = queue.parent < 0 ? available_ : members_[queue.parent].allowed;
    Member& member = Add(queue.parent);
    member.weight = queue.weight;
    member.children_by_memory = queue.children_by_memory;
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      const auto [kind, capacity] = lanes_[lane];
      member.min[lane] = static_cast<double>(queue.min[kind]) / capacity;
      member.has_min |= member.min[lane] > 0;
      if (queue.max_kinds.Has(kind))
        member.max[lane] = static_cast<double>(queue.max[kind]) / capacity;
      if (queue.parent < 0) member.max[lane] = std::min(member.max[lane], 1.0);
      if (member.max[lane] > 0 && allowed_above.Has(kind)) member.allowed.Add(kind);
    }
    return LastIndex();
  }

  int AddPart(const FillerPart& given) override {
    const auto& [leaf, kinds, demand, most, reach] = given;
    const auto set = std::ranges::lower_bound(kind_sets_, kinds);
    if (set == kind_sets_.end() || *set != kinds || (members_[leaf].allowed & kinds) != kinds ||
        demand[*kinds] == 0 || most <= 0)
      return -1;
    Member& part = Add(leaf);
    part.is_part = true;
    part.growing[set - kind_sets_.begin()] = true;
    Vector wanted{};
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      const auto [kind, capacity] = lanes_[lane];
      if (!kinds.Has(kind)) continue;
      wanted[lane] = static_cast<double>(demand[kind]) / capacity;
      part.max[lane] = wanted[lane] * most;
      if (kind == kMemory) wanted[kCharge] = wanted[lane];
    }
    if (!kinds.Has(kMemory)) wanted[kCharge] = std::ranges::max(wanted);
    part.direction = Scaled(wanted, 1 / Size(wanted));
    return LastIndex();
  }

  bool Run(int64_t& budget) override {
    if (members_.empty()) return true;
    if (offers_.empty()) LayOutTournaments();
    for (; unprepared_ > 0; --budget) {
      if (budget <= 0) return false;
      Prepare(--unprepared_);
    }
    while (members_.front().growing.any() && left_ > 0) {
      if (budget <= 0) return false;
      visits_ = 0;
      const double size = std::min(members_.front().room, left_);
      left_ -= size;
      // The last step visits everybody, so that none is left to catch up.
      Grow(members_.front(), size, {.rekey = left_ <= 0});
      budget -= visits_;
    }
    SumUpwards();
    return true;
  }

  RealQuantities ShareOf(int index) const override {
    RealQuantities share{};
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      share[lanes_[lane].kind] = members_[index].share[lane] * lanes_[lane].capacity;
    }
    return share;
  }

 private:
  // One lane past the kinds counts what policy `fair` charges.
  static constexpr int kCharge = Width;
  using Vector = std::array<double, Width + 1>;
  using Sets = std::bitset<MostSets>;  // Indexed like kind_sets_.

  static constexpr double kNever = std::numeric_limits<double>::infinity();
  // Part of the definition: this much of the size is added to every key, so that a child whose
  // measure does not rise as it grows cannot win every tie.
  static constexpr double kSizeWeight = 1e-6;
  static constexpr double kRounding = 1e-13;

  enum class Tier : uint8_t { kBelowMin, kWeighted, kWeightless, kFull };

  struct Lane {
    Kind kind;
    double capacity;
  };

  // A queue or a part. A part's max is its demand.
  struct Member {
    Vector share{};
    Vector direction{};     // Growth for each unit of size.
    double room = 0;        // Size that it can gain before anything changes in or below it.
    double room_below = 0;  // The same for its children alone.
    double size_per_child_level = 0;
    double synced_level = 0;  // The parent's level when `share` was last brought up to date.
    double size_per_level = 0;
    Sets growing;             // The sets of the parts below that still grow.
    Sets eligible = ~Sets();  // The sets that a sliver arriving here may go to.
    int parent = -1;
    int children = 0;
    int offered_children = 0;
    int tournament = 0;  // Slot i, from 1, is offers_[tournament + i]; the children come last.
    bool is_part = false;
    bool has_min = false;
    bool children_by_memory = false;
    KindSet allowed;  // Kinds with no max of 0 on the path.
    double weight = 1;
    std::array<double, Width> min{};
    std::array<double, Width> max{};
  };

  // Of one child, or of two slots merged.
  struct Offer {
    Tier tier = Tier::kFull;
    int child = -1;
    Sets growing;
    double level = 0;
    double next_event = kNever;  // As a level.
    Vector rate{};               // Growth for each unit of level, of the children at `level`.
  };

  // Why a visit must go down even where no event is due.
  struct News {
    Sets stopped;        // These can grow no further.
    bool rekey = false;  // Every offer may have changed.

    bool Concerns(const Sets& growing) const { return (rekey ? growing : growing & stopped).any(); }
  };

  // A key is the highest of some straight lines.
  struct Line {
    double value = 0;
    double slope = 0;
  };
  using Lines = std::array<Line, Width>;

  static double Size(const Vector& vector) {
    double size = 0;
    for (int lane = 0; lane < Width; ++lane) size += vector[lane];
    return size;
  }

  static Vector Scaled(Vector vector, double factor) {
    for (double& amount : vector) amount *= factor;
    return vector;
  }

  static bool Reached(double amount, double bound) { return amount >= bound * (1 - kRounding); }

  int LastIndex() const { return static_cast<int>(members_.size()) - 1; }
  Offer& Slot(const Member& member, int slot) { return offers_[member.tournament + slot]; }

  Member& Add(int parent) {
    if (parent >= 0) ++members_[parent].children;
    Member& member = members_.emplace_back();
    member.parent = parent;
    member.max.fill(kNever);
    return member;
  }

  void LayOutTournaments() {
    int slots = 0;
    for (Member& member : members_) {
      member.tournament = slots;
      if (member.children > 0) slots += 2 * member.children - 1;
    }
    offers_.resize(slots + 1);
    unprepared_ = static_cast<int>(members_.size());
  }

  // Its children have been prepared.
  void Prepare(int index) {
    Member& member = members_[index];
    for (int slot = member.children - 1; slot >= 1; --slot) Merge(member, slot);
    FindRoom(member);
    if (member.parent < 0) return;
    Member& parent = members_[member.parent];
    Offer& offer = Slot(parent, parent.children + parent.offered_children++);
    offer.child = index;
    MakeOffer(offer, parent);
  }

  void Merge(const Member& member, int slot) {
    const Offer* first = &Slot(member, 2 * slot);
    const Offer* second = first + 1;
    if (std::pair(second->tier, second->level) < std::pair(first->tier, first->level))
      std::swap(first, second);
    Offer& merged = Slot(member, slot);
    merged = *first;
    merged.child = -1;
    merged.growing |= second->growing;
    if (second->tier != first->tier) return;
    if (second->level > first->level) {
      merged.next_event = std::min(merged.next_event, second->level);
      return;
    }
    merged.next_event = std::min(merged.next_event, second->next_event);
    for (int lane = 0; lane <= Width; ++lane) merged.rate[lane] += second->rate[lane];
  }

  // Takes the member's direction from its children, and its room from them and its max.
  void FindRoom(Member& member) {
    member.room_below = kNever;
    if (member.children > 0) {
      const Offer& top = Slot(member, 1);
      member.growing = top.growing;
      if (top.tier == Tier::kFull) {
        member.direction = {};
        member.room = 0;
        return;
      }
      member.size_per_child_level = Size(top.rate);
      member.direction = Scaled(top.rate, 1 / member.size_per_child_level);
      member.room_below = (top.next_event - top.level) * member.size_per_child_level;
    }
    member.room = member.room_below;
    for (int lane = 0; lane < Width; ++lane) StopAt(member, lane, member.max[lane]);
  }

  static void StopAt(Member& member, int lane, double bound) {
    if (member.direction[lane] <= 0 || bound == kNever) return;
    const double left = std::max(0.0, bound - member.share[lane]);
    member.room = std::min(member.room, left / member.direction[lane]);
  }

  Sets CoveredByMin(const Member& member) const {
    Sets short_of;
    Sets met;
    for (int lane = 0; member.has_min && lane < Width; ++lane) {
      if (member.min[lane] == 0) continue;
      (Reached(member.share[lane], member.min[lane]) ? met : short_of) |= sets_using_[lane];
    }
    return short_of & ~met;
  }

  Lines MinLines(Member& member, const Sets& covered) const {
    Lines lines;
    for (int lane = 0; lane < Width; ++lane) {
      const double min = member.min[lane];
      if (min == 0 || (covered & sets_using_[lane]).none()) continue;
      lines[lane] = {member.share[lane] / min, member.direction[lane] / min};
      StopAt(member, lane, min);
    }
    return lines;
  }

  Lines MeasureLines(const Member& member, const Member& parent) const {
    if (parent.children_by_memory) return {Line{member.share[kCharge], member.direction[kCharge]}};
    Lines lines;
    for (int lane = 0; lane < Width; ++lane) {
      if (!run_out_[lane]) lines[lane] = {member.share[lane], member.direction[lane]};
    }
    return lines;
  }

  // The highest line, and the steepest of those that tie. Shortens `room` to where another passes.
  static Line Highest(const Lines& lines, double& room) {
    Line highest;
    for (const Line& line : lines) highest.value = std::max(highest.value, line.value);
    for (const Line& line : lines) {
      if (Reached(line.value, highest.value)) highest.slope = std::max(highest.slope, line.slope);
    }
    for (const Line& line : lines) {
      if (line.slope <= highest.slope) continue;
      room = std::min(room, (highest.value - line.value) / (line.slope - highest.slope));
    }
    return highest;
  }

  void MakeOffer(Offer& offer, const Member& parent) {
    Member& child = members_[offer.child];
    offer.growing = child.growing;
    const Sets reachable = child.growing & parent.eligible;
    if (reachable.none()) {
      offer.tier = Tier::kFull;
      child.size_per_level = 0;
      return;
    }
    const Sets covered = reachable & CoveredByMin(child);
    RestrictTo(child, covered.any() ? covered : parent.eligible);

    Tier tier = child.weight > 0 ? Tier::kWeighted : Tier::kWeightless;
    if (covered.any()) tier = Tier::kBelowMin;
    const Lines lines = covered.any() ? MinLines(child, covered) : MeasureLines(child, parent);
    const Line line = Highest(lines, child.room);
    const double weight = tier == Tier::kWeighted ? child.weight : 1;
    const double key = (line.value + kSizeWeight * Size(child.share)) / weight;
    // Siblings tie only on exactly equal levels, so rounding alone must not move one.
    if (tier != offer.tier || std::abs(key - offer.level) > key * kRounding) offer.level = key;
    offer.tier = tier;
    child.synced_level = offer.level;
    child.size_per_level = weight / (line.slope + kSizeWeight);
    offer.next_event = offer.level + child.room / child.size_per_level;
    offer.rate = Scaled(child.direction, child.size_per_level);
  }

  void RestrictTo(Member& member, const Sets& eligible) {
    if (member.children == 0 || ((member.eligible ^ eligible) & member.growing).none()) return;
    member.eligible = eligible;
    const Offer& top = Slot(member, 1);
    Lift(member, 1, top.tier, top.level, {.rekey = true});
    FindRoom(member);
  }

  // Gives the member `size` more, which is at most its room.
  void Grow(Member& member, double size, News news) {
    ++visits_;
    for (int lane = 0; lane <= Width; ++lane) member.share[lane] += size * member.direction[lane];
    for (int lane = 0; lane < Width; ++lane) {
      if (!Reached(member.share[lane], member.max[lane])) continue;
      if ((member.growing & sets_using_[lane]).none()) continue;
      news.stopped |= sets_using_[lane];
      constexpr double kAll = 1 - 1e-9;
      if (member.parent < 0 && member.share[lane] >= kAll) run_out_[lane] = news.rekey = true;
    }
    if (member.children == 0) {
      member.growing &= ~news.stopped;
    } else {
      const Offer& top = Slot(member, 1);
      // A due event takes its stored level: a recomputed one could fall short of it for ever.
      double level = top.next_event;
      if (top.tier != Tier::kFull && size < member.room_below)
        level = std::min(level, top.level + size / member.size_per_child_level);
      Lift(member, 1, top.tier, level, news);
    }
    FindRoom(member);
  }

  // Raises the children under `slot` that are in `tier` to `level`.
  void Lift(const Member& member, int slot, Tier tier, double level, const News& news) {
    Offer& offer = Slot(member, slot);
    const bool rises = tier != Tier::kFull && offer.tier == tier && offer.level <= level;
    if (rises) offer.level = level;
    const bool due = rises && level >= offer.next_event;
    if (!due && !news.Concerns(offer.growing)) return;
    if (offer.child < 0) {
      Lift(member, 2 * slot, offer.tier, offer.level, news);
      Lift(member, 2 * slot + 1, offer.tier, offer.level, news);
      Merge(member, slot);
      return;
    }
    Member& child = members_[offer.child];
    const double owed = (offer.level - child.synced_level) * child.size_per_level;
    Grow(child, due ? child.room : std::min(child.room, owed), news);
    MakeOffer(offer, member);
  }

  // A queue's running share has gathered rounding from many jumps, so its parts have the last word.
  void SumUpwards() {
    for (Member& member : members_) {
      if (!member.is_part) member.share = {};
    }
    for (int index = LastIndex(); index > 0; --index) {
      const Member& member = members_[index];
      for (int lane = 0; lane < Width; ++lane) {
        members_[member.parent].share[lane] += member.share[lane];
      }
    }
  }

  std::vector<KindSet> kind_sets_;
  double left_;
  std::vector<Lane> lanes_;
  KindSet available_;
  std::array<Sets, Width> sets_using_{};
  std::array<bool, Width> run_out_{};
  std::vector<Member> members_;
  std::vector<Offer> offers_;
  int unprepared_ = 0;
  int64_t visits_ = 0;
};

}  // namespace fairshare
