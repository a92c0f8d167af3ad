#include "config/import/peer_format.h"

#include "re2/re2.h"

namespace fairshare {

std::optional<Peer> PeerOf(const std::string& text) {
  static const RE2 kXml(R"(^(\xEF\xBB\xBF|\xFF\xFE|\xFE\xFF)?[\s\x00]*<[^<])", RE2::Latin1);
  static const RE2 kYunikornKey(
      R"((?m)^[^#\n]*\b(partitions["']?[ \t]*:\s*[-[#&]|(queues\.yaml|yunikornDefaults)["']?[ \t]*:))",
      RE2::Latin1);
  if (RE2::PartialMatch(text, kXml)) return Peer::kYarn;
  if (RE2::PartialMatch(text, kYunikornKey)) return Peer::kYunikorn;
  return std::nullopt;
}

const char* FileOf(Peer peer) {
  return peer == Peer::kYarn ? "YARN's fair-scheduler.xml" : "YuniKorn's queues.yaml";
}

}  // namespace fairshare
