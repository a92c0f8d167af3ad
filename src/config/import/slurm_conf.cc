// What slurm.conf says of the whole cluster. Its nodes and partitions become notes on how to start
// agents.
#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/ranges.h"
#include "base/slurm_notation.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/slurm.h"
#include "re2/re2.h"

namespace fairshare {

namespace {

// Settings that decide what runs, and have no equal. The others concern Slurm's own daemons.
constexpr auto kAdvice = std::to_array<std::pair<const char*, const char*>>({
    {"include", "that file was not read; import the files joined into one"},
    {"defmempercpu|defmempergpu",
     "a job that names no memory gets 2Gi for each CPU and 8Gi for each GPU, unless "
     "`default_resources` says otherwise"},
    {"preempt(type|mode|exempttime)", "preemption stays off; see `preemption` in the queue file"},
    {"priority(weight.*|maxage|favorsmall|flags|usageresetperiod)|tresbillingweights",
     "the order is by share and lag, over every kind of resource"},
    {"(task|srun)?(prolog|epilog)(slurmctld)?|jobsubmitplugins",
     "no script runs before or after a job"},
    {"healthcheckprogram", "give it to each agent as --health-script"},
    {"licenses", "declare each under `resources`, and let a node offer it"},
    {"overtimelimit|maxmemper.*|maxjobcount|maxarraysize|defcpupergpu|topologyplugin",
     "it has no equal"},
});

class SlurmConf {
 public:
  SlurmConf(std::string elsewhere, Draft& draft)
      : elsewhere_(std::move(elsewhere)), draft_(draft) {}

  absl::Status Add(const SlurmLine& line) {
    const std::string& first = line.settings[0].key;
    if (first == "nodename") return AddWithDefaults(line, node_defaults_, nodes_);
    if (first == "partitionname") return AddWithDefaults(line, partition_defaults_, partitions_);
    if (first == "nodeset" || first == "downnodes") {
      Note(line, line.settings[0].written_key, " is left out");
      return absl::OkStatus();
    }
    for (const SlurmSetting& setting : line.settings) RETURN_IF_ERROR(AddSetting(line, setting));
    return absl::OkStatus();
  }

  absl::Status Finish() {
    if (!passed_over_.empty())
      draft_.notes.Add(0, "these concern Slurm's own daemons, and are left out: ",
                       absl::StrJoin(passed_over_, ", "));
    if (is_multifactor_ && half_life_ != absl::InfiniteDuration()) root().half_life = half_life_;
    RETURN_IF_ERROR(SetTimeLimit("maxtime", root().rules.max_time_limit));
    RETURN_IF_ERROR(SetTimeLimit("defaulttime", root().rules.default_time_limit));
    for (const SlurmLine& partition : partitions_) NoteRestOf(partition);
    return NoteLabels();
  }

 private:
  QueueSettings& root() { return draft_.root.settings; }

  template <typename... Pieces>
  void Note(const SlurmLine& line, const Pieces&... pieces) {
    if (elsewhere_.empty()) return draft_.notes.Add(line.number, pieces...);
    draft_.notes.Add(0, elsewhere_, ":", line.number, ": ", pieces...);
  }

  static absl::Status BadSetting(const SlurmLine& line, absl::string_view key,
                                 absl::string_view value) {
    return Invalid("line ", line.number, ": ", Quoted(value), " is no value for ", key);
  }

  static absl::Status AddWithDefaults(SlurmLine line, SlurmLine& defaults,
                                      std::vector<SlurmLine>& all) {
    line.name = line.settings[0].value;
    line.settings.erase(line.settings.begin());
    line.settings.insert(line.settings.begin(), defaults.settings.begin(), defaults.settings.end());
    (absl::EqualsIgnoreCase(line.name, "default") ? defaults : all.emplace_back()) = line;
    return absl::OkStatus();
  }

  absl::Status AddSetting(const SlurmLine& line, const SlurmSetting& setting) {
    const auto& [key, written_key, value] = setting;
    const std::optional<absl::Duration> span = slurm::ParseTimeLimit(value);
    const std::optional<double> size = slurm::ParseSize(value);
    const auto* const advice = std::ranges::find_if(
        kAdvice, [&](const auto& each) { return RE2::FullMatch(setting.key, each.first); });
    if (key == "prioritytype") {
      is_multifactor_ = absl::StrContains(value, "multifactor");
    } else if (key == "prioritydecayhalflife") {
      if (!span) return BadSetting(line, written_key, value);
      half_life_ = *span;
    } else if (key == "defmempernode") {
      if (!size) return BadSetting(line, written_key, value);
      if (*size > 0) root().rules.default_resources["memory"] = *size;
    } else if (uint32_t seconds = 0; key == "killwait") {
      if (!absl::SimpleAtoi(value, &seconds)) return BadSetting(line, written_key, value);
      root().contention.grace = absl::Seconds(seconds);
    } else if (advice != kAdvice.end()) {
      Note(line, written_key, "=", value, " is left out: ", advice->second);
    } else {
      passed_over_.insert(written_key);
    }
    return absl::OkStatus();
  }

  // A limit belongs to a queue here, and not to nodes. The longest refuses nothing that Slurm took.
  absl::Status SetTimeLimit(const char* key, std::optional<absl::Duration>& limit) {
    std::set<absl::Duration> all;
    for (const SlurmLine& partition : partitions_) {
      const std::string text =
          partition.Find(key).value_or(partition.Find("maxtime").value_or("infinite"));
      const std::optional<absl::Duration> span =
          slurm::ParseTimeLimit(absl::EqualsIgnoreCase(text, "none") ? "0" : text);
      if (!span) return BadSetting(partition, key, text);
      all.insert(*span);
    }
    if (all.empty()) return absl::OkStatus();
    if (*all.rbegin() != absl::InfiniteDuration())
      limit = std::min(*all.rbegin(), root().rules.max_time_limit.value_or(*all.rbegin()));
    if (all.size() > 1)
      Note(partitions_[0], "the partitions differ in ", key,
           ", and only the longest is kept, as limits belong to queues");
    return absl::OkStatus();
  }

  void NoteRestOf(const SlurmLine& partition) {
    std::set<std::string> rest;
    for (const SlurmSetting& setting : partition.settings) {
      if (!RE2::FullMatch(setting.key + "=" + setting.value,
                          "(?i)(nodes|default|maxtime|defaulttime)=.*|state=up"))
        rest.insert(setting.written_key + "=" + setting.value);
    }
    if (!rest.empty())
      Note(partition, "of the partition ", partition.name,
           ", these are left out: ", absl::StrJoin(rest, " "));
  }

  // For each node, the partitions that name it. "ALL" stands for every node.
  absl::StatusOr<std::map<std::string, std::vector<std::string>>> PartitionsByNode() const {
    std::map<std::string, std::vector<std::string>> by_node;
    for (const SlurmLine& partition : partitions_) {
      const std::string listed = partition.Find("nodes").value_or("");
      if (absl::StripAsciiWhitespace(listed).empty()) continue;
      const auto names = ExpandNames(absl::EqualsIgnoreCase(listed, "all") ? "ALL" : listed);
      if (!names.ok()) return BadSetting(partition, "Nodes", listed);
      for (const std::string& name : *names) by_node[name].push_back(partition.name);
    }
    return by_node;
  }

  absl::Status NoteLabels() {
    ASSIGN_OR_RETURN(auto by_node, PartitionsByNode());
    std::string usual;
    for (const SlurmLine& partition : partitions_) {
      if (absl::EqualsIgnoreCase(partition.Find("default").value_or(""), "yes"))
        usual = ",default_partition=" + partition.name;
    }
    for (const SlurmLine& line : nodes_) {
      const auto names = ExpandNames(line.name);
      if (!names.ok()) return BadSetting(line, "NodeName", line.name);
      const std::string features =
          line.Find("features").value_or(line.Find("feature").value_or(""));
      std::map<std::vector<std::string>, std::vector<std::string>> alike;
      for (const std::string& name : *names) {
        std::vector<std::string> own = by_node["ALL"];
        std::ranges::copy(by_node[name], std::back_inserter(own));
        alike[own].push_back(name);
      }
      alike.erase(std::vector<std::string>());
      for (const auto& [partitions, members] : alike)
        Note(line, "on ", CompressNames(members),
             ", run `fairshare agent --labels partition=", absl::StrJoin(partitions, "+"), usual,
             features.empty() ? "" : ",features=" + absl::StrReplaceAll(features, {{",", "+"}}),
             "`");
    }
    return absl::OkStatus();
  }

  const std::string elsewhere_;
  Draft& draft_;
  SlurmLine node_defaults_;
  SlurmLine partition_defaults_;
  std::vector<SlurmLine> nodes_;
  std::vector<SlurmLine> partitions_;
  std::set<std::string> passed_over_;
  bool is_multifactor_ = false;
  absl::Duration half_life_ = absl::Hours(7 * 24);
};

}  // namespace

absl::Status ApplySlurmConf(const std::vector<SlurmLine>& lines, const std::string& elsewhere,
                            Draft& draft) {
  SlurmConf conf(elsewhere, draft);
  for (const SlurmLine& line : lines) {
    if (line.title.empty()) RETURN_IF_ERROR(conf.Add(line));
  }
  return conf.Finish();
}

}  // namespace fairshare
