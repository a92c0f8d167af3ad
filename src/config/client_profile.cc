#include "config/client_profile.h"

#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/address.h"
#include "base/files.h"
#include "base/status.h"
#include "config/yaml_value.h"

namespace fairshare {
namespace {

namespace fs = std::filesystem;

constexpr auto kTextKeys = std::to_array<std::pair<const char*, std::string ClientProfile::*>>(
    {{"server", &ClientProfile::server},
     {"token_file", &ClientProfile::token_file},
     {"ca_file", &ClientProfile::ca_file},
     {"cert_file", &ClientProfile::cert_file},
     {"key_file", &ClientProfile::key_file},
     {"server_name", &ClientProfile::server_name}});

fs::path ConfigDirectory() { return UserDirectory("XDG_CONFIG_HOME", ".config"); }

absl::StatusOr<ClientProfile> ReadProfile(const fs::path& path) {
  ASSIGN_OR_RETURN(const std::unique_ptr<YamlDocument> document, YamlDocument::Read(path));
  const YamlValue root(*document);
  YamlKeys keys{.known = {"insecure_no_tls"}};
  ClientProfile profile{.insecure_no_tls = root["insecure_no_tls"].Boolean().value_or(false)};
  for (const auto& [key, member] : kTextKeys) {
    keys.known.emplace_back(key);
    const std::string text = root[key].Text().value_or("");
    const bool is_path = keys.known.back().ends_with("_file") && !text.empty();
    if (is_path && text.starts_with("~/")) {
      profile.*member = HomeDirectory() + text.substr(1);
    } else {
      profile.*member = is_path ? (path.parent_path() / text).string() : text;
    }
  }
  root.CheckKeys(keys);
  RETURN_IF_ERROR(document->status());
  return profile;
}

// Newest first.
std::vector<std::pair<fs::path, ClientProfile>> LocalNotes() {
  std::vector<std::pair<fs::path, ClientProfile>> notes;
  std::error_code ignored;
  for (const fs::directory_entry& file :
       fs::directory_iterator(ConfigDirectory() / "local", ignored)) {
    // Anything else is a note that another daemon is still writing.
    if (file.path().extension() != ".yaml") continue;
    if (absl::StatusOr<ClientProfile> note = ReadProfile(file); note.ok())
      notes.emplace_back(file, *std::move(note));
  }
  std::ranges::sort(notes, std::greater(),
                    [&](const auto& note) { return fs::last_write_time(note.first, ignored); });
  return notes;
}

// The admin token must go to no other address than the one that its daemon listened on.
bool IsSameDaemon(const std::string& asked, const std::string& noted) {
  const absl::StatusOr<Address> a = ParseAddress(asked);
  const absl::StatusOr<Address> b = ParseAddress(noted);
  return asked == noted ||
         (a.ok() && b.ok() && a->port == b->port && a->host == "localhost" && b->loopback);
}

}  // namespace

absl::StatusOr<ClientProfile> CompleteProfile(ClientProfile given) {
  ClientProfile defaults;
  if (const fs::path file = ConfigDirectory() / "config.yaml"; Exists(file)) {
    ASSIGN_OR_RETURN(defaults, ReadProfile(file));
  }
  if (const fs::path file = ConfigDirectory() / "token";
      defaults.token_file.empty() && Exists(file))
    defaults.token_file = file;
  if (given.server.empty()) given.server = defaults.server;
  const bool is_for_elsewhere = !defaults.server.empty() && defaults.server != given.server;

  const auto fill = [&](const ClientProfile& from) {
    for (const auto& [key, member] : kTextKeys) {
      if ((given.*member).empty()) given.*member = from.*member;
    }
    given.insecure_no_tls |= from.insecure_no_tls;
  };
  if (!is_for_elsewhere) fill(defaults);
  for (const auto& [path, note] : LocalNotes()) {
    if (!Exists(note.token_file) ||
        !(given.server.empty() || IsSameDaemon(given.server, note.server)))
      continue;
    fill(note);
    return given;
  }
  fill(defaults);
  return given;
}

std::vector<std::string> LocalDataDirectories() {
  std::vector<std::string> directories;
  for (const auto& [path, note] : LocalNotes())
    directories.push_back(fs::path(note.token_file).parent_path());
  return directories;
}

absl::Status NoteLocalDaemon(const ClientProfile& profile) {
  std::error_code ignored;
  for (const auto& [path, note] : LocalNotes()) {
    // A standby has no token until it first leads, so it is the directory that must have gone.
    if (note.token_file == profile.token_file || !Exists(fs::path(note.token_file).parent_path()))
      fs::remove(path, ignored);
  }
  YAML::Emitter out;
  out << YAML::Comment("Written by `fairshare serve`, so that this account needs no flags.")
      << YAML::BeginMap;
  for (const auto& [key, member] : kTextKeys) {
    if (!(profile.*member).empty()) out << YAML::Key << key << YAML::Value << profile.*member;
  }
  if (profile.insecure_no_tls) out << YAML::Key << "insecure_no_tls" << YAML::Value << true;
  out << YAML::EndMap << YAML::Newline;
  RETURN_IF_ERROR(MakePrivateDirectory(ConfigDirectory() / "local"));
  return WritePrivateFile(ConfigDirectory() / "local" / (profile.server + ".yaml"), out.c_str());
}

}  // namespace fairshare
