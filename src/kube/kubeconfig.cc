#include "kube/kubeconfig.h"

#include <filesystem>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "config/yaml_value.h"

namespace fairshare::kube {

namespace {

absl::StatusOr<ApiAccess> AccessOfPod(const std::string& host) {
  const std::string folder = "/var/run/secrets/kubernetes.io/serviceaccount/";
  ApiAccess access{
      .url = absl::StrCat("https://", absl::StrContains(host, ':') ? "[" + host + "]" : host, ":",
                          Variable("KUBERNETES_SERVICE_PORT")),
      .token_file = folder + "token"};
  ASSIGN_OR_RETURN(access.authority, ReadFile(folder + "ca.crt"));
  return access;
}

// From a list such as `clusters`, whose items have a name and a `cluster`.
std::optional<YamlValue> EntryOf(const YamlValue& top, const std::string& kind,
                                 const YamlValue& name) {
  const std::string wanted = name.is_null() ? "" : name.Text().value_or("");
  for (const YamlValue& item : top[kind + "s"].Items()) {
    if (item["name"].Text() == wanted) return item[kind];
  }
  name.Report(wanted.empty() ? "no " + kind + " is chosen"
                             : absl::StrCat("there is no ", kind, " named ", Quoted(wanted)));
  return std::nullopt;
}

std::string PathOf(const YamlValue& value) {
  const std::string path = value.Text().value_or("");
  return path.empty() ? path : (std::filesystem::path(value.file()).parent_path() / path).string();
}

std::string PemOf(const YamlValue& entry, const std::string& key) {
  std::string pem;
  if (const YamlValue data = entry[key + "-data"]; data.present()) {
    if (!absl::Base64Unescape(data.Text().value_or(""), &pem)) data.Report("this is not base64");
  } else if (const std::string path = PathOf(entry[key]); !path.empty()) {
    const absl::StatusOr<std::string> text = ReadFile(path);
    if (entry[key].Check(text.status())) pem = *text;
  }
  return pem;
}

void ReadUser(const YamlValue& user, ApiAccess& access) {
  access.certificate = PemOf(user, "client-certificate");
  access.key = PemOf(user, "client-key");
  access.token = user["token"].Text().value_or("");
  access.token_file = PathOf(user["tokenFile"]);
  for (const char* const key : {"exec", "auth-provider", "as", "username"}) {
    if (!user[key].is_null())
      user[key].Report(
          "only a token or a client certificate can be used; try a service account's token");
  }
}

}  // namespace

absl::StatusOr<ApiAccess> FindApiAccess(std::string kubeconfig) {
  if (kubeconfig.empty()) kubeconfig = Variable("KUBECONFIG");
  if (const std::string host = Variable("KUBERNETES_SERVICE_HOST");
      kubeconfig.empty() && !host.empty())
    return AccessOfPod(host);
  ASSIGN_OR_RETURN(
      const auto document,
      YamlDocument::Read(kubeconfig.empty() ? HomeDirectory() + "/.kube/config" : kubeconfig));
  const YamlValue top(*document);
  const std::optional<YamlValue> context = EntryOf(top, "context", top["current-context"]);
  const std::optional<YamlValue> cluster =
      context ? EntryOf(top, "cluster", (*context)["cluster"]) : std::nullopt;
  if (!cluster) return document->status();
  ApiAccess access{
      .url = std::string(absl::StripSuffix(cluster->Required("server").Text().value_or(""), "/")),
      .proxy = (*cluster)["proxy-url"].Text().value_or(""),
      .skips_verifying = (*cluster)["insecure-skip-tls-verify"].Boolean().value_or(false),
      .authority = PemOf(*cluster, "certificate-authority")};
  if (!absl::StrContains(access.url, "://")) access.url = "https://" + access.url;
  if (const std::optional<YamlValue> user = EntryOf(top, "user", (*context)["user"]))
    ReadUser(*user, access);
  RETURN_IF_ERROR(document->status());
  return access;
}

}  // namespace fairshare::kube
