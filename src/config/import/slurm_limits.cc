#include "config/import/slurm_limits.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/slurm_notation.h"
#include "base/status.h"
#include "base/text.h"
#include "re2/re2.h"

namespace fairshare {

namespace {

class LimitsReader {
 public:
  LimitsReader(const SlurmLine& line, KindMap& kinds) : line_(line), kinds_(kinds) {}

  // False if the value is not one for that key.
  bool Read(const SlurmSetting& setting) {
    const std::string& key = setting.key;
    const std::string value = absl::AsciiStrToLower(setting.value);
    // It clears a limit.
    if (value == "-1" || value.empty()) return true;
    if (key == "fairshare" || key == "share" || key == "shares") return ReadShares(value);
    if (key == "grptres") return ReadTres(setting, setting.value, limits.group_max);
    if (key == "grpcpus") return ReadTres(setting, "cpu=" + value, limits.group_max);
    if (key == "grpmem" || key == "grpmemory")
      return ReadTres(setting, "mem=" + value, limits.group_max);
    if (key == "maxtres" || key == "maxtresperjob")
      return ReadTres(setting, setting.value, limits.per_job);
    if (key == "maxcpus" || key == "maxcpusperjob")
      return ReadTres(setting, "cpu=" + value, limits.per_job);
    if (key == "maxtrespernode") return ReadTres(setting, setting.value, limits.per_node);
    if (key == "grpjobs") return ReadJobs(value, limits.group_jobs);
    if (key == "maxjobs") return ReadJobs(value, limits.jobs);
    if (key.starts_with("maxwall")) return (limits.wall = slurm::ParseTimeLimit(value)).has_value();
    static const RE2 kNoLimit(
        "(description|organization|comment|classification|defaultaccount|coordinator|(default)?"
        "wckeys?)=.*|(default)?qos=normal|adminlevel=none");
    if (!RE2::FullMatch(key + "=" + value, kNoLimit))
      left_out.push_back(setting.written_key + "=" + setting.value);
    return true;
  }

  SlurmLimits limits;
  std::vector<std::string> left_out;

 private:
  bool ReadShares(const std::string& value) {
    uint32_t shares = 0;
    // A dump writes "parent" as the largest number.
    const bool is_parent = value == "parent" || value == "2147483647";
    if (!is_parent && !absl::SimpleAtoi(value, &shares)) return false;
    limits.shares = is_parent ? std::nullopt : std::optional<double>(shares);
    return true;
  }

  static bool ReadJobs(const std::string& value, std::optional<int64_t>& jobs) {
    uint32_t count = 0;
    if (!absl::SimpleAtoi(value, &count)) return false;
    jobs = FitMaxApps(count);
    return true;
  }

  // "cpu=64,mem=500G,gres/gpu:a100=4"
  bool ReadTres(const SlurmSetting& setting, const std::string& list, NamedAmounts& amounts) {
    for (const absl::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
      auto [name, text] = std::pair<std::string, std::string>(absl::StrSplit(item, '='));
      absl::AsciiStrToLower(&name);
      absl::StripAsciiWhitespace(&name);
      if (text == "-1") continue;
      const std::optional<double> size = slurm::ParseSize(text);
      if (!size) return false;
      uint64_t count = 0;
      if (name != "mem" && !absl::SimpleAtoi(text, &count)) return false;
      if (name == "cpu" || name == "mem" || name.starts_with("gres/")) {
        kinds_.Put(std::string(absl::StripPrefix(name, "gres/")),
                   name == "mem" ? *size : static_cast<double>(count), line_.number, amounts);
      } else {
        left_out.push_back(absl::StrCat(setting.written_key, "=", item));
      }
    }
    return true;
  }

  const SlurmLine& line_;
  KindMap& kinds_;
};

}  // namespace

absl::StatusOr<SlurmLimits> ReadSlurmLimits(const SlurmLine& line, KindMap& kinds,
                                            ImportNotes& notes) {
  LimitsReader reader(line, kinds);
  for (const SlurmSetting& setting : line.settings) {
    if (!reader.Read(setting))
      return Invalid("line ", line.number, ": ", Quoted(setting.value), " is no value for ",
                     setting.written_key);
  }
  if (!reader.left_out.empty())
    notes.Add(line.number, "of the ", line.title, " ", line.name,
              ", these have no equal: ", absl::StrJoin(reader.left_out, " "));
  return reader.limits;
}

}  // namespace fairshare
