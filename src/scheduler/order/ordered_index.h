// A SummaryTree that starts out as a short sorted array. Most queues have a handful of children,
// and moving one of those along an array takes a tenth of the work of moving it in a tree.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "scheduler/order/summary_tree.h"

namespace fairshare {

// The methods are those of SummaryTree.
template <typename Owner, typename Key, typename Summary, typename Less>
class OrderedIndex {
  using Tree = SummaryTree<Owner, Key, Summary, Less>;

 public:
  using Entry = Tree::Entry;

  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const Entry& first() const { return in_tree_ ? tree_.first() : *few_.front(); }
  const Summary& summary() const { return in_tree_ ? tree_.summary() : summary_of_few_; }

  void Put(Entry& entry, const Key& key, const Summary& summary) {
    const bool is_new = !entry.linked();
    if (is_new && size_ == kFew && !in_tree_) MoveToTree();
    if (is_new) ++size_;
    if (in_tree_) {
      tree_.Put(entry, key, summary);
      return;
    }
    Slide(entry, is_new ? size_ - 1 : PlaceOf(entry), key);
    if (!is_new && entry.own_ == summary) return;
    entry.own_ = summary;
    entry.linked_ = true;
    if (size_ == 1) {
      summary_of_few_ = summary;
    } else {
      SummarizeFew();
    }
  }

  void Move(Entry& entry, const Key& key) {
    if (in_tree_) {
      tree_.Move(entry, key);
    } else {
      Slide(entry, PlaceOf(entry), key);
    }
  }

  void Remove(Entry& entry) {
    if (!entry.linked()) return;
    --size_;
    if (in_tree_) {
      tree_.Remove(entry);
      if (size_ <= kFew / 2) MoveToArray();
      return;
    }
    for (size_t place = PlaceOf(entry); place < size_; ++place) few_[place] = few_[place + 1];
    entry.linked_ = false;
    if (size_ > 0) SummarizeFew();
  }

  void Clear() {
    while (in_tree_) Remove(*tree_.first_);
    for (Entry* const entry : few()) entry->linked_ = false;
    size_ = 0;
  }

  template <typename Filter, typename Visitor>
  void Visit(const Filter& may_serve, const Visitor& stop_at) const {
    if (empty() || !may_serve(summary())) return;
    if (in_tree_) {
      tree_.Visit(may_serve, stop_at);
      return;
    }
    for (const Entry* const entry : few()) {
      if ((size_ == 1 || may_serve(entry->summary())) && stop_at(*entry)) return;
    }
  }

  const Entry* LowerBound(const Key& key) const {
    if (in_tree_) return tree_.LowerBound(key);
    const auto found = std::ranges::lower_bound(few(), key, Less(), &Entry::key);
    return found == few().end() ? nullptr : *found;
  }

  bool IsSound() const {
    if (in_tree_ || empty()) return tree_.IsSound();
    return std::ranges::is_sorted(few(), Less(), &Entry::key) && summary_of_few_ == SummaryOfFew();
  }

 private:
  static constexpr size_t kFew = 12;

  std::span<Entry* const> few() const { return {few_.data(), size_}; }

  size_t PlaceOf(const Entry& entry) const {
    size_t place = 0;
    while (few_[place] != &entry) ++place;
    return place;
  }

  void Slide(Entry& entry, size_t place, const Key& key) {
    for (; place > 0 && Less()(key, few_[place - 1]->key()); --place) few_[place] = few_[place - 1];
    for (; place + 1 < size_ && Less()(few_[place + 1]->key(), key); ++place)
      few_[place] = few_[place + 1];
    few_[place] = &entry;
    entry.key_ = key;
  }

  Summary SummaryOfFew() const {
    Summary summary = few_.front()->summary();
    for (const Entry* const entry : few().subspan(1)) summary.Absorb(entry->summary());
    return summary;
  }

  [[gnu::noinline]] void SummarizeFew() { summary_of_few_ = SummaryOfFew(); }

  [[gnu::noinline]] void MoveToTree() {
    for (Entry* const entry : few()) {
      entry->linked_ = false;
      tree_.Put(*entry, entry->key(), entry->summary());
    }
    in_tree_ = true;
  }

  [[gnu::noinline]] void MoveToArray() {
    for (size_t place = 0; place < size_; ++place) {
      few_[place] = tree_.first_;
      tree_.Remove(*few_[place]);
      few_[place]->linked_ = true;
    }
    in_tree_ = false;
    SummarizeFew();
  }

  size_t size_ = 0;
  bool in_tree_ = false;
  Tree tree_;
  Summary summary_of_few_{};
  std::array<Entry*, kFew> few_{};
};

}  // namespace fairshare
