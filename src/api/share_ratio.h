// Usage against fair share, as the tables and the page show it.
#pragma once

#include "resources/kind_table.h"

namespace fairshare {

// Of the kinds that a queue uses, those to set against its share. Volumes count as disk, but earn
// no share of it.
inline KindSet KindsAgainstShare(KindSet used, KindSet shared) {
  KindSet kinds;
  for (const Kind kind : used) {
    if (kind != kDisk || shared.Has(kDisk) || shared.empty()) kinds.Add(kind);
  }
  return kinds;
}

}  // namespace fairshare
