#include "config/import/kind_map.h"

#include "absl/strings/match.h"
#include "base/limits.h"
#include "base/text.h"
#include "re2/re2.h"

namespace fairshare {
namespace {

// Round, and a little under limits::kTotalUnits.
constexpr double kMostUnits = 4e18;

Unit UnitOfPeerKind(const std::string& name) {
  static const RE2 kSize("disk|(ephemeral-)?storage|hugepages-.*");
  return RE2::FullMatch(name, kSize) ? Unit::kBytes : Unit::kCount;
}

}  // namespace

bool KindMap::IsTaken(const std::string& kind) const {
  const std::optional<Kind> known = table_.Find(kind);
  return known &&
         (used_.Has(*known) || table_.name(*known) != kind || kind == "cpu" || kind == "memory");
}

std::optional<std::string> KindMap::NewKind(const std::string& name, int line) {
  const auto own = built_in_.find(name);
  if (own != built_in_.end() && !used_.Has(*table_.Find(own->second))) return own->second;
  std::string stem = name.empty() ? "_" : name.substr(0, limits::kNameBytes - 3);
  static const RE2 kBarred(R"([^\w./-])", RE2::Latin1);
  if (!RE2::FullMatch(stem, R"(gpu:[\w.-]+)")) RE2::GlobalReplace(&stem, kBarred, "_");
  std::string kind = stem;
  for (int copy = 2; IsTaken(kind); ++copy) kind = absl::StrCat(stem, "_", copy);
  if (table_.Find(kind)) return kind;
  if (!table_.Declare(kind, UnitOfPeerKind(name)).ok()) {
    draft_.notes.Add(line, "the resource ", Quoted(name), " is left out everywhere: the limit is ",
                     limits::kResourceKinds, " kinds");
    return std::nullopt;
  }
  draft_.kinds[kind] = UnitOfPeerKind(name);
  draft_.notes.Add(line, "the resource ", Quoted(name),
                   " counts only where nodes offer and requests name ", kind);
  return kind;
}

std::optional<std::string> KindMap::KindFor(const std::string& name, int line) {
  const auto [entry, is_new] = kinds_.try_emplace(name);
  if (is_new) entry->second = NewKind(name, line);
  if (entry->second) used_.Add(*table_.Find(*entry->second));
  return entry->second;
}

void KindMap::Put(const std::string& name, double amount, int line, NamedAmounts& amounts) {
  const std::optional<std::string> kind = KindFor(name, line);
  if (!kind) return;
  const double most = kMostUnits / LaneUnitsPerAmount(table_.unit(*table_.Find(*kind)));
  if (amount > most)
    draft_.notes.Add(line, "this amount of ", *kind, " is cut to the most that there can be");
  amounts[*kind] = std::clamp(amount, 0.0, most);
}

}  // namespace fairshare
