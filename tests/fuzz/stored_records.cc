// Any records are either refused or give a core that works. An input that is not lines of messages
// is taken as the bytes of a batch, so the framing is tried too.
#include "fuzz/cluster.h"
#include "fuzz/lines.h"
#include "fuzz/promises.h"
#include "fuzz/targets.h"

namespace fairshare::fuzz {
namespace {

std::string BatchOf(const std::vector<Line>& lines) {
  std::string records;
  for (const Line& line : lines) {
    AppendPut(records,
              {static_cast<RecordKind>(line.place + 1), line.numbers[0],
               static_cast<uint32_t>(line.numbers[1]), line.numbers[2]},
              *line.message);
  }
  return records;
}

// The nodes come back, new work arrives, and work ends while timers fire.
absl::Status CarryOn(Cluster& cluster) {
  RETURN_IF_ERROR(cluster.Step());
  RETURN_IF_ERROR(AskEverything(cluster.view()));
  for (uint64_t node = 0; node < cluster.view().nodes.by_id().size(); ++node)
    RETURN_IF_ERROR(cluster.Obey(node));
  const AppSpec app{.settings = {.name = "next", .user = "ana"},
                    .queue = "a",
                    .requests = {{.name = "r", .number = 2}}};
  RETURN_IF_ERROR(CheckRefusal(cluster.core().Submit(app).status()));
  for (int round = 0; round < 3 && !IsLarge(cluster.view()); ++round) {
    RETURN_IF_ERROR(cluster.Step());
    cluster.core().AdvanceTo(cluster.view().now + absl::Seconds(30));
    RETURN_IF_ERROR(cluster.Finish(round, round % 2));
  }
  RETURN_IF_ERROR(cluster.Step());
  return IsLarge(cluster.view()) ? absl::OkStatus() : CheckWindsDown(cluster.core());
}

}  // namespace

// In the order of RecordKind.
const std::vector<Word>& RecordWords() {
  static const std::vector<Word> kWords = {WordFor<store::v1::Counters>("Counters"),
                                           WordFor<store::v1::Kinds>("Kinds"),
                                           WordFor<store::v1::Node>("Node", 1),
                                           WordFor<store::v1::App>("App", 1),
                                           WordFor<v1::Request>("Request", 2),
                                           WordFor<store::v1::Progress>("Progress", 2),
                                           WordFor<store::v1::Rerun>("Rerun", 3),
                                           WordFor<store::v1::Allocation>("Allocation", 1),
                                           WordFor<store::v1::Token>("Token", 1),
                                           WordFor<v1::UsageRecord>("Usage", 1),
                                           WordFor<store::v1::PastUsage>("PastUsage", 1),
                                           WordFor<store::v1::SigningKey>("SigningKey")};
  return kWords;
}

absl::Status TryStoredRecords(const std::string& input) {
  const absl::StatusOr<std::vector<Line>> lines = ParseLines(RecordWords(), input);
  Cluster cluster;
  RETURN_IF_ERROR(cluster.Reload(input.size() % 2));
  absl::Status loaded = cluster.Store(lines.ok() ? BatchOf(*lines) : input);
  if (loaded.ok()) loaded = cluster.Load();
  if (!loaded.ok()) return CheckRefusal(loaded);
  // Facts that are each sound may still clash, as with a port that is granted twice. That does
  // not keep a daemon from starting: its audit says so.
  if (CheckAudit(cluster.view()).ok()) return CarryOn(cluster);
  cluster.core().Schedule();
  RETURN_IF_ERROR(AskEverything(cluster.view()));
  return CheckWindsDown(cluster.core());
}

}  // namespace fairshare::fuzz
