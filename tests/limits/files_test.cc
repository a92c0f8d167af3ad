#include "base/files.h"

#include <zlib.h>

#include <filesystem>
#include <fstream>

#include "absl/strings/str_replace.h"
#include "config/import/import.h"
#include "config/queue_file.h"
#include "limits/trial.h"
#include "sim/scenario_file.h"
#include "sim/trace/trace.h"
#include "support/process.h"

namespace fairshare::trials {
namespace {

// Each # in `piece` becomes the number of the copy.
std::string Times(int64_t copies, absl::string_view piece) {
  std::string text;
  for (int64_t i = 0; i < copies; ++i) text += absl::StrReplaceAll(piece, {{"#", absl::StrCat(i)}});
  return text;
}

template <typename Reader>
auto InFile(Reader read, const std::function<std::string(int64_t)>& text) {
  return [=](int64_t size) {
    const ScratchDirectory files;
    const std::string path = files.Write("input", text(size));
    return AtOnce([&] { return read(path).status(); });
  };
}

auto InQueueFile(const std::function<std::string(int64_t)>& text) {
  return InFile(ReadQueueFile, text);
}

auto InScenario(const std::string& before, const std::string& after) {
  return InFile([](const std::string& path) { return ReadScenarioFile(path); },
                [=](int64_t n) { return absl::StrCat(before, n - 1, after); });
}

auto Importing(const std::function<std::string(int64_t)>& text) {
  return [=](int64_t size) {
    const SourceFile file{"peer", text(size)};
    return AtOnce([&] { return Import(file).status(); });
  };
}

std::string WithEntities(const std::string& definitions) {
  return "<!DOCTYPE allocations [" + definitions + "]><allocations>&e0;</allocations>";
}

std::string NestedEntities(int64_t levels) {
  std::string definitions;
  for (int64_t i = 1; i < levels; ++i)
    absl::StrAppend(&definitions, "<!ENTITY e", i - 1, " '&e", i, ";'>");
  return WithEntities(absl::StrCat(definitions, "<!ENTITY e", levels - 1, " ' '>"));
}

std::string Aliases(int64_t values) {
  constexpr int64_t kEach = 1000;
  return absl::StrCat("- &list [", Times(kEach - 1, "a,"), "]\n- &one a\n",
                      Times(values / kEach, "- *list\n"), Times(values % kEach, "- *one\n"));
}

// Comments of a mebibyte, packed once and repeated, and then what is left.
absl::Status ReadPackedLog(int64_t bytes) {
  const ScratchDirectory files;
  const auto packed = [&](const std::string& text) {
    const std::string path = files.PathOf("piece");
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, text.data(), text.size());
    gzclose(file);
    return ReadFile(path).value();
  };
  const std::string mebibyte = packed(Times(1024, std::string(1023, ';') + "\n"));
  std::ofstream log(files.PathOf("log"), std::ios::binary);
  for (int64_t i = 0; i < bytes >> 20; ++i) log << mebibyte;
  log << packed(std::string(bytes % (1 << 20), '\n')) << std::flush;
  return AtOnce([&] { return ReadTrace(files.PathOf("log")).status(); });
}

// It is sparse, so within the limit it is refused for what it holds.
absl::Status ReadPlainLog(int64_t bytes) {
  const ScratchDirectory files;
  const std::string path = files.Write("log", "");
  std::filesystem::resize_file(path, bytes);
  const absl::Status status = AtOnce([&] { return ReadTrace(path).status(); });
  return absl::StrContains(status.message(), "not plain text") ? absl::OkStatus() : status;
}

std::vector<Bound> FileBounds() {
  return {
      {"Kinds", 16, "limit of 16 resource kinds", InQueueFile([](int64_t n) {
         return "resources:\n" + Times(n - KindTable().size(), "  k#: count\n");
       })},
      {"Levels", 32, "limit of 32 levels", InQueueFile([](int64_t n) {
         return "{" + Times(n, "queues: [{name: q, ") + Times(n, "}]") + "}";
       })},
      {"RoutingRules", 1000, "limit of 1000 rules",
       InQueueFile([](int64_t n) { return "routing:\n" + Times(n, "- to: q#\n"); })},
      {"Weight", 1'000'000, "from 0.001 to 1000000",
       InQueueFile([](int64_t n) { return absl::StrCat("queues: [{name: a, weight: ", n, "}]"); })},
      {"DurationDays", 36'500, "limit of 36500 days",
       InQueueFile([](int64_t n) { return absl::StrCat("hold_after: ", n, "d"); })},
      {"Nesting", 200, "limit of 200 levels",
       InFile(YamlDocument::Read, [](int64_t n) { return Times(n, "[") + "a" + Times(n, "]"); })},
      {"AliasedValues", 5'000'000, "limit of 5000000 values", InFile(YamlDocument::Read, Aliases)},
      {"EntityBytes", 1 << 20, "limit of 1 MiB", Importing([](int64_t n) {
         return WithEntities("<!ENTITY e0 '" + std::string(n, ' ') + "'>");
       })},
      {"EntityLevels", 16, "16 levels", Importing(NestedEntities)},
      {"YarnLevels", 32, "limit of 32 levels", Importing([](int64_t n) {
         return "<allocations>" + Times(n, "<queue name='q'>") + Times(n, "</queue>") +
                "</allocations>";
       })},
      {"YunikornLevels", 32, "limit of 32 levels", Importing([](int64_t n) {
         return "partitions: [{queues: [{name: root, " + Times(n, "queues: [{name: q, ") +
                Times(n + 2, "}]");
       })},
      {"ScenarioApps", 1'000'000, "limit of 1000000",
       InScenario("apps: [{name: a, requests: [{}]}, {name: b, requests: [{}], count: ", "}]")},
      // Each expectation is about all the apps, and must not cost memory for each of them.
      {"ExpectedApps", 1'000'000, "limit of 1000000",
       InScenario("expect: [" + Times(100, "{app: b, running: #},") +
                      "]\napps: [{name: a, requests: [{}]}, {name: b, requests: [{}], count: ",
                  "}]")},
      {"LogLineBytes", 65'536, "limit of 65536 bytes",
       InFile(ReadTrace, [](int64_t n) { return std::string(n, ';') + "\n"; })},
      {"PlainLogBytes", int64_t{4} << 30, "limit of 4 GiB", ReadPlainLog},
      {"LimitsOfAQueue", 10'000, "limit of 10000 in one queue",
       InQueueFile([](int64_t n) { return "limits:\n" + Times(n, "- {user: u#, max_apps: 1}\n"); }),
       kLarge},
      {"Queues", 200'000, "limit of 200000 queues",
       InQueueFile([](int64_t n) { return "queues:\n" + Times(n - 1, "- name: q#\n"); }), kLarge},
      {"Bytes", 64 << 20, "limit of 64 MiB",
       InQueueFile([](int64_t n) { return "weight: 1 #" + std::string(n - 11, 'x'); }), kLarge},
      {"ScenarioNodes", 500'000, "limit of 500000",
       InScenario("nodes: [{name: a, resources: &r {cpu: 1}}, {name: b, resources: *r, count: ",
                  "}]"),
       kLarge},
      {"LoggedJobs", 1'000'000, "limit of 1000000 jobs",
       InFile(ReadTrace,
              [](int64_t n) { return Times(n, "# 0 0 60 1 -1 -1 1 60 -1 1 1 1 -1 1 1 -1 -1\n"); }),
       kLarge},
      {"PackedLogBytes", int64_t{4} << 30, "limit of 4 GiB", ReadPackedLog, kLarge}};
}

INSTANTIATE_TEST_SUITE_P(Files, Limit, testing::ValuesIn(Chosen(FileBounds())), NameOf);

}  // namespace
}  // namespace fairshare::trials
