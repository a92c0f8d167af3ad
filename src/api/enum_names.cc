#include "api/enum_names.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/text.h"

namespace fairshare {

std::string ShortName(const google::protobuf::EnumDescriptor& type, int value,
                      absl::string_view between_words) {
  const google::protobuf::EnumValueDescriptor* const named = type.FindValueByNumber(value);
  if (named == nullptr) return absl::StrCat(value);
  // Every enum starts with PREFIX_UNSPECIFIED.
  const size_t prefix = type.value(0)->name().rfind('_') + 1;
  return value == 0 ? ""
                    : absl::StrReplaceAll(absl::AsciiStrToLower(named->name().substr(prefix)),
                                          {{"_", between_words}});
}

std::string EventTypeName(int type) { return ShortName(*v1::EventType_descriptor(), type, "-"); }

absl::Status AddEventTypes(const std::string& text, v1::EventFilter& filter) {
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    const std::string word = absl::StrReplaceAll(
        absl::AsciiStrToLower(absl::StripAsciiWhitespace(item)), {{"event_type_", ""}, {"_", "-"}});
    std::vector<std::string> names;
    bool known = false;
    for (int type = 1; type <= v1::EventType_MAX; ++type) {
      const std::string& name = names.emplace_back(EventTypeName(type));
      if (name != word && !name.starts_with(word + "-")) continue;
      known = true;
      if (std::ranges::count(filter.types(), type) == 0)
        filter.add_types(static_cast<v1::EventType>(type));
    }
    if (!known) return Invalid(Quoted(item), " is no type of event", Suggestion(word, names));
  }
  return absl::OkStatus();
}

}  // namespace fairshare
