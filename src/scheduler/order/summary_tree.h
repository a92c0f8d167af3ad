// An ordered set in which every subtree caches a summary of its entries, so that a search in key
// order skips subtrees with nothing of use. It is a treap over entries that their owners embed:
// nothing allocates, and a change costs O(log n).
//
// A release makes its queue the first, and the grant that follows most often gives it its old key
// back. So an entry that becomes the first is only noted as the front runner: it stays linked where
// its old key put it, and is really moved only if something else changes first.
#pragma once

#include <cstdint>
#include <utility>

namespace fairshare {

// Summary needs `void Absorb(const Summary&)` and `==`. Keys must be distinct under Less.
template <typename Owner, typename Key, typename Summary, typename Less>
class SummaryTree {
 public:
  class Entry {
   public:
    explicit Entry(Owner* owner) : owner_(owner) {}
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry() = default;

    Owner& owner() const { return *owner_; }
    bool linked() const { return linked_; }
    const Key& key() const { return key_; }
    const Summary& summary() const { return own_; }

   private:
    friend SummaryTree;

    Key key_{};
    Entry* left_ = nullptr;
    Entry* right_ = nullptr;
    Entry* parent_ = nullptr;
    uint32_t rank_ = 0;  // No child outranks its parent, which keeps the tree balanced.
    bool linked_ = false;
    Owner* owner_;
    Summary own_{};
    Summary subtree_{};
  };

  bool empty() const { return root_ == nullptr; }
  bool has_several() const {
    return !empty() && (root_->left_ != nullptr || root_->right_ != nullptr);
  }
  // Neither may be called on an empty tree.
  const Entry& first() const { return front_runner_ != nullptr ? *front_runner_ : *first_; }
  const Summary& summary() const { return root_->subtree_; }

  // Inserts the entry, or moves it.
  [[gnu::noinline]] void Put(Entry& entry, const Key& key, const Summary& summary) {
    if (entry.linked_ && entry.own_ == summary) {
      Move(entry, key);
      return;
    }
    CatchUpBefore(entry);
    if (entry.linked_ && StaysInPlace(entry, key)) {
      entry.key_ = key;
      entry.own_ = summary;
      ResummarizeUpFrom(&entry);
      return;
    }
    Remove(entry);
    entry.key_ = key;
    entry.own_ = summary;
    Insert(entry);
  }

  // Gives an entry that is in the tree another key.
  void Move(Entry& entry, const Key& key) {
    CatchUpBefore(entry);
    if (key == entry.key_) return;
    if (first_ == &entry || !Less()(key, first_->key_)) {
      Relink(entry, key);
      return;
    }
    resting_key_ = std::exchange(entry.key_, key);
    front_runner_ = &entry;
  }

  // Does nothing if the entry is not in the tree.
  void Remove(Entry& entry) {
    if (!entry.linked_) return;
    CatchUpBefore(entry);
    if (first_ == &entry) first_ = Neighbour<&Entry::right_, &Entry::left_>(entry);
    Entry* const old_parent = entry.parent_;
    while (entry.left_ != nullptr && entry.right_ != nullptr) {
      RotateUp(entry.left_->rank_ > entry.right_->rank_ ? *entry.left_ : *entry.right_);
    }
    Entry* const child = entry.left_ != nullptr ? entry.left_ : entry.right_;
    LinkTo(entry) = child;
    if (child != nullptr) child->parent_ = entry.parent_;
    for (Entry* at = entry.parent_; at != old_parent; at = at->parent_) Resummarize(*at);
    ResummarizeUpFrom(old_parent);
    entry.linked_ = false;
  }

  void Clear() {
    while (!empty()) Remove(*root_);
  }

  // Calls `stop_at(entry)` in key order, for entries whose summary `may_serve`, until it returns
  // true. `may_serve` must accept a merged summary if it accepts any of its parts.
  template <typename Filter, typename Visitor>
  void Visit(const Filter& may_serve, const Visitor& stop_at) const {
    if (root_ == nullptr) return;
    // The first entry usually ends the search, and is at hand without a descent.
    if (may_serve(first().own_) && stop_at(first())) return;
    VisitAfterFirst(root_, may_serve, stop_at);
  }

  template <typename Filter, typename Visitor>
  void VisitBackwards(const Filter& may_serve, const Visitor& stop_at) const {
    if (VisitFromLast(root_, may_serve, stop_at)) return;
    if (front_runner_ != nullptr && may_serve(front_runner_->own_)) stop_at(*front_runner_);
  }

  // The first entry whose key is not before `key`, or null.
  const Entry* LowerBound(const Key& key) const {
    if (front_runner_ != nullptr && !Less()(front_runner_->key_, key)) return front_runner_;
    const Entry* found = nullptr;
    for (const Entry* at = root_; at != nullptr;) {
      const bool before = Less()(RestingKey(*at), key);
      if (!before) found = at;
      at = before ? at->right_ : at->left_;
    }
    return found != nullptr && found == front_runner_
               ? Neighbour<&Entry::right_, &Entry::left_>(*found)
               : found;
  }

  // Checks the order, the links and every cached summary, in O(n).
  bool IsSound() const {
    const Entry* previous = nullptr;
    if (front_runner_ != nullptr && !Less()(front_runner_->key_, first_->key_)) return false;
    return root_ == nullptr ? first_ == nullptr : IsSoundBelow(root_, nullptr, previous);
  }

 private:
  template <Entry* Entry::* Toward, Entry* Entry::* Away>
  static Entry* Neighbour(const Entry& entry) {
    if (Entry* at = entry.*Toward) {
      while (at->*Away != nullptr) at = at->*Away;
      return at;
    }
    const Entry* at = &entry;
    while (at->parent_ != nullptr && at->parent_->*Toward == at) at = at->parent_;
    return at->parent_;
  }

  const Key& RestingKey(const Entry& entry) const {
    return &entry == front_runner_ ? resting_key_ : entry.key_;
  }

  // Leaves no front runner. The entry that is about to change need not be moved for that.
  void CatchUpBefore(const Entry& changing) {
    if (front_runner_ == nullptr) return;
    Entry& entry = *std::exchange(front_runner_, nullptr);
    const Key key = std::exchange(entry.key_, resting_key_);
    if (&entry != &changing) Relink(entry, key);
  }

  [[gnu::noinline]] void Relink(Entry& entry, const Key& key) {
    const bool stays = StaysInPlace(entry, key);
    if (!stays) Remove(entry);
    entry.key_ = key;
    if (!stays) Insert(entry);
  }

  bool StaysInPlace(const Entry& entry, const Key& key) const {
    if (Less()(key, entry.key_))
      return first_ == &entry || Less()(Neighbour<&Entry::left_, &Entry::right_>(entry)->key_, key);
    const Entry* const next = Neighbour<&Entry::right_, &Entry::left_>(entry);
    return next == nullptr || Less()(key, next->key_);
  }

  void Insert(Entry& entry) {
    Entry* parent = nullptr;
    Entry** link = &root_;
    while (*link != nullptr) {
      parent = *link;
      link = Less()(entry.key_, parent->key_) ? &parent->left_ : &parent->right_;
    }
    if (first_ == nullptr || link == &first_->left_) first_ = &entry;
    *link = &entry;
    entry.left_ = entry.right_ = nullptr;
    entry.parent_ = parent;
    entry.linked_ = true;
    entry.rank_ = NextRank();
    while (entry.parent_ != nullptr && entry.parent_->rank_ < entry.rank_) {
      Entry& lowered = *entry.parent_;
      RotateUp(entry);
      Resummarize(lowered);
    }
    Resummarize(entry);
    ResummarizeUpFrom(entry.parent_);
  }

  // Ranks shape the tree but never the order, so a fixed sequence serves.
  uint32_t NextRank() {
    rank_state_ = rank_state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<uint32_t>(rank_state_ >> 32);
  }

  Entry*& LinkTo(const Entry& entry) {
    if (entry.parent_ == nullptr) return root_;
    return entry.parent_->left_ == &entry ? entry.parent_->left_ : entry.parent_->right_;
  }

  // Leaves the summaries to the caller.
  void RotateUp(Entry& entry) {
    Entry& parent = *entry.parent_;
    LinkTo(parent) = &entry;
    const bool on_left = parent.left_ == &entry;
    Entry*& inner = on_left ? entry.right_ : entry.left_;
    (on_left ? parent.left_ : parent.right_) = inner;
    if (inner != nullptr) inner->parent_ = &parent;
    inner = &parent;
    entry.parent_ = std::exchange(parent.parent_, &entry);
  }

  static Summary Summarize(const Entry& entry) {
    Summary summary = entry.own_;
    if (entry.left_ != nullptr) summary.Absorb(entry.left_->subtree_);
    if (entry.right_ != nullptr) summary.Absorb(entry.right_->subtree_);
    return summary;
  }

  static void Resummarize(Entry& entry) { entry.subtree_ = Summarize(entry); }

  static void ResummarizeUpFrom(Entry* at) {
    for (; at != nullptr; at = at->parent_) {
      const Summary summary = Summarize(*at);
      if (summary == at->subtree_) return;
      at->subtree_ = summary;
    }
  }

  template <typename Filter, typename Visitor>
  bool VisitAfterFirst(const Entry* at, const Filter& may_serve, const Visitor& stop_at) const {
    for (; at != nullptr && may_serve(at->subtree_); at = at->right_) {
      if (at->left_ != nullptr && VisitAfterFirst(at->left_, may_serve, stop_at)) return true;
      if (at != &first() && may_serve(at->own_) && stop_at(*at)) return true;
    }
    return false;
  }

  template <typename Filter, typename Visitor>
  bool VisitFromLast(const Entry* at, const Filter& may_serve, const Visitor& stop_at) const {
    for (; at != nullptr && may_serve(at->subtree_); at = at->left_) {
      if (VisitFromLast(at->right_, may_serve, stop_at)) return true;
      if (at != front_runner_ && may_serve(at->own_) && stop_at(*at)) return true;
    }
    return false;
  }

  bool IsSoundBelow(const Entry* at, const Entry* parent, const Entry*& previous) const {
    if (at == nullptr) return true;
    if (!at->linked_ || at->parent_ != parent || !IsSoundBelow(at->left_, at, previous))
      return false;
    const bool in_order =
        previous == nullptr ? at == first_ : Less()(RestingKey(*previous), RestingKey(*at));
    previous = at;
    return in_order && at->subtree_ == Summarize(*at) && IsSoundBelow(at->right_, at, previous);
  }

  Entry* root_ = nullptr;
  Entry* first_ = nullptr;  // By resting keys.
  Entry* front_runner_ = nullptr;
  Key resting_key_{};
  uint64_t rank_state_ = 0;
};

}  // namespace fairshare
