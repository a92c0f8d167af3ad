// Splits either of Slurm's files into lines of settings.
#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/slurm.h"
#include "re2/re2.h"

namespace fairshare {

namespace {

std::string Unquoted(absl::string_view text) {
  return absl::StrReplaceAll(absl::StripAsciiWhitespace(text),
                             {{"'", ""}, {"\"", ""}, {"\\#", "#"}});
}

void AddSlurmSetting(const std::string& key, const std::string& value, SlurmLine& line) {
  line.settings.push_back({absl::AsciiStrToLower(key), key, Unquoted(value)});
}

// A colon also stands inside values, as in a time or in gres/gpu:a100=2.
bool ReadDumpLine(const std::string& text, SlurmLine& line) {
  static const RE2 kHead(
      R"((?i)(cluster|parent|account|user|qos)\s*-\s*('[^']*'|"[^"]*"|[^:'"]+)\s*)", RE2::Latin1);
  static const RE2 kPiece(R"(:((?:'[^']*'|"[^"]*"|[^:'"])*))", RE2::Latin1);
  static const RE2 kSetting(R"(\s*([A-Za-z]+)\s*[-+]?=(.*))", RE2::Latin1);
  static const RE2 kEndsInKind(R"((?i).*gres/\w+)", RE2::Latin1);
  re2::StringPiece rest = text;
  if (!RE2::Consume(&rest, kHead, &line.title, &line.name)) return false;
  absl::AsciiStrToLower(&line.title);
  line.name = Unquoted(line.name);
  for (std::string piece, key, value; RE2::Consume(&rest, kPiece, &piece);) {
    const bool continues =
        !line.settings.empty() && RE2::FullMatch(line.settings.back().value, kEndsInKind);
    if (!continues && RE2::FullMatch(piece, kSetting, &key, &value)) {
      AddSlurmSetting(key, value, line);
    } else if (!Unquoted(piece).empty()) {
      if (line.settings.empty()) return false;
      line.settings.back().value += ":" + Unquoted(piece);
    }
  }
  return rest.empty();
}

bool ReadConfLine(const std::string& text, SlurmLine& line) {
  static const RE2 kSetting(R"re(\s*(\w+)\s*\+?=\s*("[^"]*"|\S*))re", RE2::Latin1);
  if (std::string file; RE2::FullMatch(text, R"((?i)include\s+(.*))", &file)) {
    AddSlurmSetting("Include", file, line);
    return true;
  }
  re2::StringPiece rest = text;
  for (std::string key, value; RE2::Consume(&rest, kSetting, &key, &value);)
    AddSlurmSetting(key, value, line);
  return rest.empty();
}

}  // namespace

std::optional<std::string> SlurmLine::Find(absl::string_view key) const {
  const auto found = std::ranges::find(settings.rbegin(), settings.rend(), key, &SlurmSetting::key);
  return found == settings.rend() ? std::nullopt : std::optional(found->value);
}

absl::StatusOr<std::vector<SlurmLine>> ReadSlurmLines(const SourceFile& file) {
  static const RE2 kBeforeComment(R"(((?:'[^']*'|"[^"]*"|\\#|[^#])*))", RE2::Latin1);
  std::vector<SlurmLine> lines;
  std::string text;
  int number = 0;
  const std::string whole = absl::StrReplaceAll(absl::StripPrefix(file.text, "\xEF\xBB\xBF"),
                                                {{"\r\n", "\n"}, {"\r", "\n"}});
  for (const absl::string_view raw : absl::StrSplit(whole, '\n')) {
    ++number;
    std::string part;
    RE2::PartialMatch(std::string(raw), kBeforeComment, &part);
    absl::StrAppend(&text, absl::StripAsciiWhitespace(part));
    if (text.ends_with('\\')) {
      text.back() = ' ';
      continue;
    }
    if (text.empty()) continue;
    SlurmLine dumped{.number = number};
    SlurmLine configured{.number = number};
    const bool is_dumped = ReadDumpLine(text, dumped);
    if (!is_dumped && !ReadConfLine(text, configured))
      return Invalid(Printable(file.name), ":", number, ": ", Quoted(text),
                     " is neither KEY=VALUE nor like Account - 'NAME':KEY=VALUE");
    lines.push_back(is_dumped ? std::move(dumped) : std::move(configured));
    text.clear();
  }
  return lines;
}

absl::StatusOr<Draft> ImportSlurm(const SourceFile& file, const ImportOptions& options) {
  Draft draft{.root = {.settings = {.name = "root"}}};
  ASSIGN_OR_RETURN(const std::vector<SlurmLine> lines, ReadSlurmLines(file));
  const SourceFile& conf = options.slurm_conf.name.empty() ? file : options.slurm_conf;
  ASSIGN_OR_RETURN(const std::vector<SlurmLine> of_conf, ReadSlurmLines(conf));
  RETURN_IF_ERROR(Within(Printable(conf.name),
                         ApplySlurmConf(of_conf, Printable(options.slurm_conf.name), draft)));
  RETURN_IF_ERROR(Within(Printable(file.name), ApplySlurmDump(lines, draft)));
  return draft;
}

}  // namespace fairshare
