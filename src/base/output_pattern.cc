#include "base/output_pattern.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

std::string ExpandOutputPattern(absl::string_view pattern, uint64_t app, int64_t index,
                                uint32_t attempt) {
  const std::string id = absl::StrCat(app);
  return absl::StrReplaceAll(pattern, {{"%%", "%"},
                                       {"%j", id},
                                       {"%A", id},
                                       {"%a", id},
                                       {"%i", absl::StrCat(index)},
                                       {"%t", absl::StrCat(attempt)}});
}

bool TellsIndexesApart(absl::string_view pattern) {
  return ExpandOutputPattern(pattern, 0, 0, 0) != ExpandOutputPattern(pattern, 0, 1, 0);
}

absl::Status CheckOutputPattern(absl::string_view pattern, bool several) {
  const std::string unescaped = absl::StrReplaceAll(pattern, {{"%%", ""}});
  const std::string rest = ExpandOutputPattern(unescaped, 0, 0, 0);
  if (const size_t unknown = rest.find('%'); unknown != std::string::npos) {
    return Invalid("the output file ", Quoted(pattern), " has the unknown placeholder ",
                   Quoted(rest.substr(unknown, 2)),
                   "; use %j for the app's id, %i for the index, %t for the attempt and %% for %");
  }
  if (!several || rest == unescaped || TellsIndexesApart(pattern)) return absl::OkStatus();
  return Invalid("every index would write to the one file ", Quoted(pattern),
                 "; add %i for the index",
                 absl::StrContains(unescaped, "%a") ? ", as %a is the app's id" : "");
}

}  // namespace fairshare
