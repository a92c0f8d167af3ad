#include "cli/flags.h"

#include <iostream>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "api/documents.h"
#include "api/enum_names.h"
#include "base/files.h"
#include "base/text.h"
#include "config/queue_file.h"

namespace fairshare {

namespace {

absl::Status AddToSelector(Selector& selector, const std::string& text) {
  google::protobuf::Map<std::string, std::string> terms;
  RETURN_IF_ERROR(IntoLabels(terms)(text));
  for (const auto& [given, values] : terms) {
    absl::string_view key = absl::StripAsciiWhitespace(given);
    const char* const negation = absl::ConsumeSuffix(&key, "!") ? "!" : "";
    if (key.find_first_of("<>") != absl::string_view::npos)
      return Invalid("a selector can compare only with = and !=");
    for (const absl::string_view value : absl::StrSplit(absl::StripPrefix(values, "="), '|'))
      selector[absl::StrCat(absl::StripAsciiWhitespace(key), negation)].emplace_back(
          absl::StripAsciiWhitespace(value));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status OutputFlag::Set(const std::string& text) {
  const std::string format = absl::AsciiStrToLower(text);
  if (format != "table" && format != "json" && format != "yaml" &&
      (!allows_csv_ || format != "csv"))
    return Invalid(Quoted(text), allows_csv_ ? " is not table, csv, json or yaml"
                                             : " is not table, json or yaml");
  format_ = format;
  return absl::OkStatus();
}

void OutputFlag::AddTo(CliCommand& command, const std::string& names) {
  command.Option(
      names, "FORMAT", [this](const std::string& text) { return Set(text); },
      allows_csv_ ? "table (default), csv, json or yaml" : "table (default), json or yaml");
}

void OutputFlag::Print(const google::protobuf::Message& message,
                       const std::function<std::string()>& table) const {
  if (is_table() || is_csv()) {
    std::cout << table();
  } else {
    std::cout << (format_ == "json" ? ToJson(message) : ToYaml(message));
  }
}

void ServerFlags::AddTo(CliCommand& command) {
  command
      .Option("--server", "ADDR", given().server, "The daemon's HOST:PORT, or several with commas")
      .OrEnvironment("FAIRSHARE_SERVER")
      .Option("--token-file", "FILE", given().token_file, "The file that holds your token")
      .OrEnvironment("FAIRSHARE_TOKEN_FILE")
      .Option("--ca-file", "FILE", given().ca_file, "Use TLS, and trust this authority")
      .OrEnvironment("FAIRSHARE_CA_FILE")
      .Option("--cert-file", "FILE", given().cert_file,
              "Your client certificate, if the daemon wants one")
      .Option("--key-file", "FILE", given().key_file, "Its key")
      .Flag("--insecure-no-tls", given().insecure_no_tls,
            "Send the token unencrypted, even beyond loopback");
}

CliCommand::Reader IntoLabels(google::protobuf::Map<std::string, std::string>& labels) {
  return [&labels](const std::string& text) {
    for (const absl::string_view item : absl::StrSplit(text, ',')) {
      const std::vector<std::string> sides = absl::StrSplit(item, absl::MaxSplits('=', 1));
      if (sides.size() != 2) return Invalid(Quoted(item), " is not KEY=VALUE");
      RETURN_IF_ERROR(CheckName("the label", item));
      if (!labels.insert({sides[0], sides[1]}).second)
        return Invalid(Quoted(sides[0]), " is given twice");
    }
    return absl::OkStatus();
  };
}

CliCommand::Reader IntoNames(google::protobuf::RepeatedPtrField<std::string>& names) {
  return [&names](const std::string& text) {
    for (const absl::string_view name : absl::StrSplit(text, ',')) {
      RETURN_IF_ERROR(CheckName("the name", absl::StripAsciiWhitespace(name)));
      names.Add(std::string(absl::StripAsciiWhitespace(name)));
    }
    return absl::OkStatus();
  };
}

CliCommand::Reader IntoStates(google::protobuf::RepeatedField<int>& states,
                              const google::protobuf::EnumDescriptor& type) {
  return [&states, &type](const std::string& text) {
    std::vector<std::string> names;
    for (int i = 1; i < type.value_count(); ++i)
      names.push_back(ShortName(type, type.value(i)->number()));
    for (const absl::string_view word : absl::StrSplit(text, ',')) {
      const auto found =
          std::ranges::find(names, absl::AsciiStrToLower(absl::StripAsciiWhitespace(word)));
      if (found == names.end())
        return Invalid(Quoted(word), " is not one of ", absl::StrJoin(names, ", "));
      states.Add(type.value(static_cast<int>(found - names.begin()) + 1)->number());
    }
    return absl::OkStatus();
  };
}

CliCommand::Reader IntoSelector(Selector& selector) {
  return [&selector](const std::string& text) { return AddToSelector(selector, text); };
}

absl::StatusOr<NamedAmounts> ParseResources(const std::string& text, Client& client) {
  // Most name only built-in kinds, and so need not wait for a call.
  if (absl::StatusOr<NamedAmounts> built_in = KindTable().ParseList(text); built_in.ok())
    return built_in;
  ASSIGN_OR_RETURN(const KindTable kinds, client.Kinds());
  const absl::StatusOr<NamedAmounts> amounts = kinds.ParseList(text);
  return amounts.ok() ? amounts : Within("--resources", amounts.status());
}

absl::StatusOr<int64_t> ParsePriority(const std::string& text) {
  return ParseInteger(text, -limits::kPriority, limits::kPriority);
}

absl::StatusOr<std::vector<int64_t>> ParseIndexes(const std::string& text) {
  const auto index = [](absl::string_view digits) {
    return ParseInteger(absl::StripAsciiWhitespace(digits), 0, int64_t{1} << 53);
  };
  std::set<int64_t> indexes;
  for (const absl::string_view item : absl::StrSplit(text, ',')) {
    const std::vector<absl::string_view> ends = absl::StrSplit(item, absl::MaxSplits('-', 1));
    ASSIGN_OR_RETURN(const int64_t first, index(ends.front()));
    ASSIGN_OR_RETURN(const int64_t last, index(ends.back()));
    if (last < first) return Invalid(Quoted(item), " does not rise");
    for (int64_t next = first; next <= last && indexes.size() <= limits::kListedIndexes; ++next)
      indexes.insert(next);
    if (indexes.size() > limits::kListedIndexes)
      return Invalid("that is more than the limit of ", limits::kListedIndexes, " indexes");
  }
  return std::vector(indexes.begin(), indexes.end());
}

absl::StatusOr<std::string> ReadQueueFileToSend(const std::string& path) {
  constexpr size_t kRestOfMessage = 1024;
  ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (text.size() + kRestOfMessage > limits::kMessageBytes)
    return Invalid(Printable(path), " is above the limit of 16 MiB for a file that is sent");
  RETURN_IF_ERROR(ParseQueueFile(text, path).status());
  return text;
}

}  // namespace fairshare
