#include "config/import/peer_format.h"

#include <array>

#include "re2/re2.h"

namespace fairshare {

std::optional<Peer> PeerOf(const std::string& text) {
  static const RE2 kXml(R"(^(\xEF\xBB\xBF|\xFF\xFE|\xFE\xFF)?[\s\x00]*<[^<])", RE2::Latin1);
  static const RE2 kYunikornKey(
      R"((?m)^[^#\n]*\b(partitions["']?[ \t]*:\s*[-[#&]|(queues\.yaml|yunikornDefaults)["']?[ \t]*:))",
      RE2::Latin1);
  static const RE2 kSlurmLine(
      R"((?mi)(^|\r)(\xEF\xBB\xBF)?[ \t]*((cluster|parent|account)[ \t]*-[ \t'"]|(clustername|slurmctldhost|controlmachine|nodename|partitionname)[ \t]*=))",
      RE2::Latin1);
  if (RE2::PartialMatch(text, kXml)) return Peer::kYarn;
  if (RE2::PartialMatch(text, kYunikornKey)) return Peer::kYunikorn;
  if (RE2::PartialMatch(text, kSlurmLine)) return Peer::kSlurm;
  return std::nullopt;
}

const char* FileOf(Peer peer) {
  return std::array{"YARN's fair-scheduler.xml", "YuniKorn's queues.yaml",
                    "Slurm's dump of accounts or slurm.conf"}
      .at(static_cast<size_t>(peer));
}

}  // namespace fairshare
