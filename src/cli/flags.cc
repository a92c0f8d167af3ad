#include "cli/flags.h"

#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "api/documents.h"
#include "auth/certificates.h"
#include "base/address.h"
#include "base/files.h"
#include "base/text.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {

namespace {

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const absl::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF"));
  if (token.empty() || token.size() > limits::kNameBytes ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return Invalid(Printable(path), " must hold one token and nothing else");
  }
  return std::string(token);
}

}  // namespace

void OutputFlag::AddTo(CliCommand& command) {
  command.Option(
      "-o,--output", "FORMAT",
      Into(format_,
           [this](const std::string& text) -> absl::StatusOr<std::string> {
             std::string format = absl::AsciiStrToLower(text);
             if (format == "table" || format == "json" || format == "yaml" ||
                 (allows_csv_ && format == "csv"))
               return format;
             return Invalid(Quoted(text), allows_csv_ ? " is not table, csv, json or yaml"
                                                      : " is not table, json or yaml");
           }),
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
      .Option("--server", "ADDR", given_.server, "The daemon's HOST:PORT, or several with commas")
      .OrEnvironment("FAIRSHARE_SERVER")
      .Option("--token-file", "FILE", given_.token_file, "The file that holds your token")
      .OrEnvironment("FAIRSHARE_TOKEN_FILE")
      .Option("--ca-file", "FILE", given_.ca_file, "Use TLS, and trust this authority")
      .OrEnvironment("FAIRSHARE_CA_FILE")
      .Option("--cert-file", "FILE", given_.cert_file,
              "Your client certificate, if the daemon wants one")
      .Option("--key-file", "FILE", given_.key_file, "Its key")
      .Flag("--insecure-no-tls", given_.insecure_no_tls,
            "Send the token unencrypted, even beyond loopback");
}

absl::StatusOr<Client> ServerFlags::Connect() const {
  ASSIGN_OR_RETURN(const ClientProfile profile, CompleteProfile(given_));
  ClientOptions options{.server_name = profile.server_name};
  bool all_loopback = true;
  for (const absl::string_view text :
       absl::StrSplit(profile.server.empty() ? kDefaultAddress : profile.server, ',')) {
    const absl::StatusOr<Address> address =
        ParseAddress(options.addresses.emplace_back(absl::StripAsciiWhitespace(text)));
    if (!address.ok()) return WrongUsage(address.status().message());
    all_loopback &= address->loopback;
  }
  options.tls =
      !profile.insecure_no_tls && (!all_loopback || !profile.ca_file.empty() ||
                                   !profile.server_name.empty() || !profile.cert_file.empty());
  if (!profile.token_file.empty()) {
    ASSIGN_OR_RETURN(options.token, ReadToken(profile.token_file));
  }
  if (!profile.ca_file.empty()) {
    ASSIGN_OR_RETURN(options.authority, ReadCertificate(profile.ca_file));
  }
  if (profile.cert_file.empty() != profile.key_file.empty())
    return WrongUsage("a client certificate needs both --cert-file and --key-file");
  if (!profile.cert_file.empty()) {
    ASSIGN_OR_RETURN(const Identity identity, ReadIdentity(profile.cert_file, profile.key_file));
    options.certificate = identity.certificate;
    options.key = identity.key;
  }
  // Its lines would bury the one error that the user needs.
  SendGrpcLogsTo([](absl::string_view /*line*/) {});
  return Client(std::move(options));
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

std::string ShortName(const google::protobuf::EnumDescriptor& type, int value) {
  const google::protobuf::EnumValueDescriptor* const named = type.FindValueByNumber(value);
  if (named == nullptr) return absl::StrCat(value);
  // Every enum starts with PREFIX_UNSPECIFIED.
  const size_t prefix = type.value(0)->name().rfind('_') + 1;
  return value == 0 ? ""
                    : absl::StrReplaceAll(absl::AsciiStrToLower(named->name().substr(prefix)),
                                          {{"_", " "}});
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

absl::StatusOr<int64_t> ParsePriority(const std::string& text) {
  return ParseInteger(text, -limits::kPriority, limits::kPriority);
}

absl::StatusOr<v1::App> FindApp(Client& client, const std::string& id_or_name) {
  RETURN_IF_ERROR(CheckName("the app", id_or_name));
  v1::GetAppRequest request;

  absl::StatusOr<v1::GetAppResponse> by_id = absl::NotFoundError("");
  uint64_t id = 0;
  const bool is_number =
      std::ranges::all_of(id_or_name, absl::ascii_isdigit) && absl::SimpleAtoi(id_or_name, &id);
  if (is_number) {
    request.set_app_id(id);
    by_id = client.Call<v1::GetAppResponse>(request);
    if (by_id.ok()) return by_id->app();
    if (!absl::IsNotFound(by_id.status())) return by_id.status();
  }
  request.set_name(id_or_name);
  const auto by_name = client.Call<v1::GetAppResponse>(request);
  if (by_name.ok()) return by_name->app();
  return is_number && absl::IsNotFound(by_name.status()) ? by_id.status() : by_name.status();
}

}  // namespace fairshare
