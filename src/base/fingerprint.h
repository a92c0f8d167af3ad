#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace fairshare {

// FNV-1a. Unlike absl::Hash it is the same in every process, so it may be stored.
inline uint64_t Fingerprint(absl::string_view text) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3U;
  return hash;
}

}  // namespace fairshare
