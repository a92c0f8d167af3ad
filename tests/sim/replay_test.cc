#include "sim/trace/replay.h"

#include <zlib.h>

#include <filesystem>

#include "absl/strings/str_replace.h"
#include "base/files.h"
#include "base/limits.h"
#include "config/queue_file.h"
#include "sim/playback.h"
#include "sim/virtual_stage.h"
#include "support/matchers.h"
#include "support/process.h"

namespace fairshare {
namespace {

using testing::ElementsAre;
using testing::Pair;

class Replays : public testing::Test {
 protected:
  absl::StatusOr<Trace> Read(const std::string& text) {
    return ReadTrace(files.Write("log", text));
  }

  static std::map<std::string, int64_t> Rows(const RowCounts& counts) {
    std::map<std::string, int64_t> rows;
    for (const auto& [reason, count] : counts.by_reason()) rows[reason] = count.rows;
    return rows;
  }

  static v1::Report Replayed(const Trace& trace, const ReplayCluster& cluster,
                             const Config& config = FirstComeConfig()) {
    const Replay replay = MakeReplay(trace, cluster, config).value();
    VirtualStage stage(replay.scenario.config);
    return Play(replay.scenario, stage).value();
  }

  std::string Gzipped(const std::string& text) {
    const std::string path = files.PathOf("log.gz");
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, text.data(), text.size());
    gzclose(file);
    return path;
  }

  ScratchDirectory files;
};

// Job 2 needs the whole cluster. Job 3 would delay it, and job 4 would not.
constexpr const char* kSwfLog = R"(; MaxJobs: 99
1 1000 0 100 3 -1 -1 3 100 -1 1 7 2 -1 -1 -1 -1 -1
2 1010 0  50 4 -1 -1 4  60 -1 1 8 2 -1 -1 -1 -1 -1
3 1020 0  30 1 -1 -1 1 500 -1 1 7 2 -1 -1 -1 -1 -1
4 1030 0  30 1 2.5 -1 -1 70 -1 5 7 2 -1 -1 -1 -1 -1
)";

TEST_F(Replays, ReadsSwfWithMoreColumnsAndCountsAJobInPartsOnce) {
  const Trace trace = Read(R"(1 0 5 100 4 -1 -1 4 200 -1 1 1 1 -1 1 1 -1 -1 east 7
1 0 5 60 4 -1 -1 4 200 -1 2 1 1 -1 1 1 -1 -1 east 7
1 -1 5 40 4 -1 -1 4 200 -1 3 1 1 -1 1 1 -1 -1 east 7
2 9 5 30 4 -1 -1 4 200 -1 4 1 1 -1 1 1 -1 -1 west 7
)")
                          .value();
  ASSERT_EQ(trace.jobs.size(), 2);
  EXPECT_EQ(trace.jobs[0].run, absl::Seconds(100));
  EXPECT_EQ(trace.jobs[1].name, "2");
}

TEST_F(Replays, ReadsSacctHoweverItWasDividedOrSaved) {
  for (const char* const text :
       {"JobID|JobName|User|Submit|Elapsed|AllocTRES|Constraints\n7|a "
        "b|ana|2026-03-02T09:00:00|00:10:00|cpu=4,gres/gpu=2|intel|amd\n",
        "JobID|Comment|Submit|User|Elapsed|JobName|AllocTRES|\n7|x|y|2026-03-02T09:00:00|ana|00:10:"
        "00|a|b|cpu=4,gres/gpu=2|\n",
        "JobID\tUser\tSubmit\tElapsed\tAllocTRES\tComment\r\n7\tana\t2026-03-02T09:00:00\t00:10:"
        "00\tcpu=4,gres/gpu=2\t\r\n",
        "JobID,User,Submit,Elapsed,AllocTRES,JobName\n7,ana,2026-03-02T09:00:00,00:10:00,cpu=4,"
        "gres/gpu=2,a b,c\n",
        "JobID@@User@@Submit@@Elapsed@@AllocTRES\n7@@ana@@2026-03-02T09:00:00@@00:10:00@@cpu=4,"
        "gres/gpu=2\n",
        "Jobs of March by JobID,,,,\n,,,,\nJobID,User,Submit,Elapsed,AllocTRES\n7,ana,2026-03-02 "
        "09:00:00,0:10:00,\"cpu=4,gres/gpu=2\"\n",
        "sep=;\n\"JobName\";\"JobID\";\"User\";\"Submit\";\"Elapsed\";\"AllocTRES\"\n\"a "
        "\"\"b\"\";c\";\"7\";\"ana\";\"2026-03-02T09:00:00\";\"00:10:00\";\"cpu=4,gres/gpu=2\"\n",
        "JobName;JobID;User;Submit;Elapsed;AllocTRES\n;7;ana;2026-03-02T09:00:00;00:10:00;cpu=4,"
        "gres/gpu=2\n"}) {
    const Trace trace = Read(text).value();
    ASSERT_EQ(trace.jobs.size(), 1) << text << testing::PrintToString(Rows(trace.left_out));
    const Job& job = trace.jobs[0];
    EXPECT_EQ(std::tuple(job.name, job.user, job.run, job.cpus, job.gpus),
              std::tuple("7", "ana", absl::Minutes(10), 4, 2))
        << text;
    EXPECT_THAT(Rows(trace.left_out), testing::IsEmpty()) << text;
  }
}

TEST_F(Replays, SaysWhenARowOfSacctIsAmbiguous) {
  const Trace trace = Read(
                          "JobID|JobName|Account|Comment|Submit|Elapsed|NCPUS\n7|a|b|c|d|2026-03-"
                          "02T09:00:00|00:10:00|4\n")
                          .value();
  EXPECT_THAT(Rows(trace.left_out), ElementsAre(Pair(testing::HasSubstr("ambiguous"), 1)));
}

TEST_F(Replays, BackfillOnlyWhatDoesNotDelayTheFirstInLine) {
  const v1::Report report = Replayed(Read(kSwfLog).value(), {4, "cpu=1"});
  std::vector<double> starts;
  for (const v1::App& app : report.apps()) starts.push_back(app.started());
  EXPECT_THAT(starts, ElementsAre(0, 100, 150, 30));
  EXPECT_EQ(report.summary().granted(), 9);
  EXPECT_EQ(report.summary().mean_wait(), (90 + 130) / 4.0);
}

TEST_F(Replays, ReadALogHoweverItWasSaved) {
  const std::string typed =
      "\xEF\xBB\xBF" + absl::StrReplaceAll(kSwfLog, {{"\n", " \r\n\r\n"}, {" 0 ", "\t0\t"}});
  for (const Trace& trace : {Read(typed).value(), ReadTrace(Gzipped(kSwfLog)).value()}) {
    EXPECT_THAT(Rows(trace.left_out), ElementsAre());
    EXPECT_EQ(Replayed(trace, {4, "cpu=1"}).summary().mean_wait(), 55);
  }
}

TEST_F(Replays, CountWhatTheyLeaveOutOrAdjust) {
  const Trace trace = Read(R"(1 0 0 -1 1 -1 -1 1 9 -1 1 1 1 1 1 1 1 1
2 0 0 0 1 -1 -1 1 9 -1 1 1 1 1 1 1 1 1
3 0 0 5 -1 -1 -1 -1 9 -1 1 1 1 1 1 1 1 1
4 0 0 5 1 -1
5 0 0 nan 1 -1 -1 1 9 -1 1 1 1 1 1 1 1 1
6 1e300 0 5 1 -1 -1 1 9 -1 1 1 1 1 1 1 1 1
7 0 0 5 1 -1 -1 1e300 9 -1 1 1 1 1 1 1 1 1
8 0 0 5 1 -1 -1 1 9 2097152 1 1 1 1 1 1 1 1
9 0 0 50 1 -1 -1 1 9 -1 1 1 1 1 1 1 1 1
10 0 0 50 1 -1 -1 1 -1 -1 1 -1 -1 1 1 1 1 1
)")
                          .value();
  const Replay replay = MakeReplay(trace, {2, "cpu=2,memory=1Gi"}, FirstComeConfig()).value();
  EXPECT_THAT(
      Rows(replay.left_out),
      ElementsAre(Pair("a time is out of range", 1), Pair("field 4 is not a number", 1),
                  Pair("larger than the cluster", 1),
                  Pair("more memory on one node than a node has", 1), Pair("no run time", 2),
                  Pair("no size", 1), Pair("the row does not have 18 fields", 1)));
  EXPECT_EQ(replay.left_out.by_reason().at("no size").first_line, 3);
  EXPECT_EQ(Rows(replay.adjusted).size(), 2);
  const v1::Report report = Replayed(trace, {2, "cpu=2,memory=1Gi"});
  ASSERT_EQ(report.apps_size(), 2);
  for (const v1::App& app : report.apps()) {
    EXPECT_EQ(app.state(), v1::APP_STATE_FINISHED);
    EXPECT_EQ(app.ended(), 50);
  }
}

constexpr const char* kSacctLog =
    R"(State|JobID|JobName|User|Account|Submit|Start|End|Elapsed|Timelimit|NNodes|NCPUS|ReqMem|AllocTRES
COMPLETED|1|a|b|ana|bio|2024-05-01T09:00:00|2024-05-01T09:00:05|2024-05-02T10:00:05|1-01:00:00|2-00:00:00|2|8|2800Mc|
COMPLETED|1.batch|batch||bio|2024-05-01T09:00:00|2024-05-01T09:00:05|2024-05-02T10:00:05|1-01:00:00||1|4||
CANCELLED by 1001|2_4|b|ben|chem|2024-05-01T09:01:00|2024-05-01T09:01:00|2024-05-01T09:11:00|10:00|UNLIMITED|1|2|33600M|billing=2,cpu=2,gres/gpu:a100=2,mem=32G,node=1
PENDING|3_[1-9]|c|ben|chem|2024-05-01T09:02:00|Unknown|Unknown|00:00:00|01:00:00|1|1|1G|
CANCELLED by 0|4|d|ben|chem|2024-05-01T09:02:00|None|2024-05-01T09:03:00|00:00:00|01:00:00|1|1|1G|
TIMEOUT|5|e|ana|bio|2024-05-01T09:03:00|2024-05-01T09:03:00|2024-05-01T09:04:10|00:01:10|Partition_Limit|2|2|500Mn|
)";

TEST_F(Replays, ReadSacctByTheNamesOfItsColumns) {
  const Trace trace = Read(kSacctLog).value();
  EXPECT_THAT(Rows(trace.left_out),
              ElementsAre(Pair("a step of a job", 1), Pair("it never started", 2)));
  ASSERT_EQ(trace.jobs.size(), 3);
  const auto size = [](const Job& job) {
    return std::tuple(job.members, job.cpus, job.memory_bytes / (1 << 20), job.gpus);
  };
  EXPECT_EQ(size(trace.jobs[0]), std::tuple(2, 4, 4 * 2800, 0));
  EXPECT_EQ(size(trace.jobs[1]), std::tuple(1, 2, 32 * 1024, 2));
  EXPECT_EQ(size(trace.jobs[2]), std::tuple(2, 1, 500, 0));
  EXPECT_EQ(trace.jobs[0].user, "ana");
  EXPECT_EQ(trace.jobs[0].run, absl::Hours(25));
  EXPECT_EQ(trace.jobs[0].limit, absl::Hours(48));
  EXPECT_EQ(trace.jobs[1].run, absl::Minutes(10));
  EXPECT_EQ(trace.jobs[1].limit, absl::InfiniteDuration());
  EXPECT_EQ(trace.jobs[2].limit, std::nullopt);
  EXPECT_EQ(trace.jobs[2].submit - trace.jobs[0].submit, absl::Minutes(3));
}

TEST_F(Replays, ReadSacctsTimesOnlyWhereTheyAreUnambiguous) {
  const Trace trace = Read(
                          "JobID|User|NCPUS|Elapsed|Submit\n"
                          "1|a|1|01:00|2024-03-01 10:00:00\n"
                          "2|a|1|01:00|1709287260\n"
                          "3|a|1|01:00|45352.4166\n")
                          .value();
  ASSERT_EQ(trace.jobs.size(), 2);
  EXPECT_EQ(trace.jobs[1].submit - trace.jobs[0].submit, absl::Minutes(1));
  EXPECT_THAT(Rows(trace.left_out), ElementsAre(Pair(testing::HasSubstr("is not a time"), 1)));
  EXPECT_TRUE(Fails(Read("JobID  User  Elapsed\n"), "use sacct -P"));
}

TEST_F(Replays, RouteUsersAndAccountsByTheQueueFile) {
  const auto queues = [&](const std::string& file) {
    std::vector<std::string> paths;
    const v1::Report report = Replayed(Read(kSacctLog).value(), {2, "cpu=8,memory=64Gi,gpu=2"},
                                       ParseQueueFile(file).value());
    for (const v1::App& app : report.apps()) paths.push_back(app.queue());
    return paths;
  };
  EXPECT_THAT(queues("routing: [{to: 'root.{group}.{user}', create: true}]\nchild_template: {}"),
              ElementsAre("root.bio.ana", "root.chem.ben", "root.bio.ana"));
  EXPECT_THAT(queues("queues: [{name: default}, {name: labs, queues: [{name: Bio}]}]"),
              ElementsAre("root.labs.Bio", "root.default", "root.labs.Bio"));
}

TEST_F(Replays, RefuseWhatIsNoLog) {
  EXPECT_TRUE(Fails(ReadTrace(files.PathOf("none")), "No such file"));
  EXPECT_TRUE(
      Fails(Read("JobID|User|Elapsed\n"), "log:1: the header line has no column Submit, NCPUS"));
  EXPECT_TRUE(Fails(Read(std::string("\xFF\xFE"
                                     "1\0 \0",
                                     6)),
                    "not plain text"));
  EXPECT_TRUE(IsOk(Read(std::string(limits::kLogLineBytes, ';') + "\n")));
  EXPECT_TRUE(Fails(Read(std::string(limits::kLogLineBytes + 1, ';') + "\n"), "above the limit"));
  const std::string cut = Gzipped(kSwfLog);
  std::filesystem::resize_file(cut, std::filesystem::file_size(cut) - 12);
  EXPECT_TRUE(Fails(ReadTrace(cut), "unexpected end of file"));
  EXPECT_TRUE(Fails(MakeReplay({}, {1, "gpu=1"}, FirstComeConfig()), "need some cpu"));
}

// The bounds are a tenth above the figures of a plain model of EASY backfill.
TEST_F(Replays, KeepUpWithEasyBackfillOnAPublicLog) {
  const std::string path = SOURCE_DIR "/../shared/samples/traces/HPC2N-2002-prefix.swf";
  if (!Exists(path)) GTEST_SKIP() << "the public log is not here";
  const v1::Summary summary = Replayed(ReadTrace(path).value(), {240, "cpu=1"}).summary();
  EXPECT_EQ(summary.apps(), 3145);
  EXPECT_LE(summary.mean_wait(), 1.1 * 3479);
  EXPECT_LE(summary.max_wait(), 1.1 * 81059);
  EXPECT_LE(summary.bounded_slowdown(), 1.1 * 16.9);
}

}  // namespace
}  // namespace fairshare
