// Reads the settings of yarn-site.xml that bear on queues.
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "base/duration.h"
#include "base/status.h"
#include "base/text.h"
#include "config/import/xml_document.h"
#include "config/import/yarn.h"

namespace fairshare {
namespace {

absl::Status SetSiteFlag(const std::string& value, bool& flag) {
  flag = absl::EqualsIgnoreCase(value, "true");
  if (flag || absl::EqualsIgnoreCase(value, "false")) return absl::OkStatus();
  return Invalid(Quoted(value), " is not true or false");
}

absl::Status SetSiteProperty(const std::string& name, const std::string& value, YarnSite& site) {
  absl::string_view key = name;
  if (!absl::ConsumePrefix(&key, "yarn.scheduler.")) return absl::OkStatus();
  if (key == "fair.user-as-default-queue") return SetSiteFlag(value, site.user_as_default_queue);
  if (key == "fair.allow-undeclared-pools") return SetSiteFlag(value, site.allow_undeclared_pools);
  if (key == "fair.preemption") return SetSiteFlag(value, *site.preemption);
  if (key == "fair.waitTimeBeforeKill") {
    ASSIGN_OR_RETURN(const int64_t milliseconds, ParseJavaInt(value));
    site.wait_before_kill = absl::Milliseconds(std::max<int64_t>(milliseconds, 0));
  } else if (key == "maximum-allocation-mb" || key == "maximum-allocation-vcores") {
    ASSIGN_OR_RETURN(const int64_t most, ParseJavaInt(value));
    site.max_allocation[absl::EndsWith(key, "mb") ? kYarnMemory : kYarnCores] =
        static_cast<double>(most);
  } else if (key != "fair.allocation.file" && !absl::StartsWith(key, "capacity.")) {
    site.notes.Add(0, "the site setting ", Quoted(name), " has no equal");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<YarnSite> ReadYarnSite(const SourceFile& source) {
  if (source.name.empty()) return YarnSite();
  ASSIGN_OR_RETURN(const std::unique_ptr<XmlDocument> document, XmlDocument::Parse(source));
  if (absl::string_view(document->root().name()) != "configuration")
    document->Report(document->root(), "the top element of yarn-site.xml is <configuration>");
  YarnSite site{.preemption = false};
  for (const pugi::xml_node property : ChildElements(document->root())) {
    if (absl::string_view(property.name()) != "property") {
      site.notes.Add(0, Quoted(property.name()), " in ", Quoted(source.name), " is not read");
      continue;
    }
    const auto part = [&](const char* name) {
      return std::string(absl::StripAsciiWhitespace(
          property.attribute(name).as_string(property.child_value(name))));
    };
    if (part("value").empty()) continue;
    const absl::Status status = SetSiteProperty(part("name"), part("value"), site);
    if (!status.ok()) document->Report(property, Within(part("name"), status).message());
  }
  RETURN_IF_ERROR(document->status());
  return site;
}

}  // namespace fairshare
