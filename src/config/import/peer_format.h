// Tells the other schedulers' files from a queue file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace fairshare {

enum class Peer : uint8_t { kYarn, kYunikorn, kSlurm };

// By its marks alone, so that a broken file is recognised too.
std::optional<Peer> PeerOf(const std::string& text);

// "YARN's fair-scheduler.xml"
const char* FileOf(Peer peer);

}  // namespace fairshare
