#include "web/report_page.h"

#include <openssl/sha.h>

#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "api/documents.h"
#include "base/files.h"
#include "base/version.h"
#include "web/assets.h"

namespace fairshare {
namespace {

using ReportJson = nlohmann::ordered_json;

// report.js and all that it imports.
constexpr std::array kReportModules = {"report.js", "report_tables.js", "dom.js",    "format.js",
                                       "plot.js",   "theme.js",         "widgets.js"};

std::string AssetText(const char* name) { return std::string(PageAssets().at(name)); }

template <typename Messages>
ReportJson ListJson(const Messages& messages) {
  ReportJson list = ReportJson::array();
  for (const auto& message : messages) list.push_back(ToJsonTree(message));
  return list;
}

// Without the apps and nodes, of which there may be a million.
ReportJson RunJson(const v1::Report& run) {
  return {{"summary", ToJsonTree(run.summary())},
          {"expectations", ListJson(run.expectations())},
          {"notes", std::vector(run.notes().begin(), run.notes().end())},
          {"by_queue", ListJson(run.by_queue())},
          {"by_user", ListJson(run.by_user())},
          {"waits", ListJson(run.waits())},
          {"left_out", ListJson(run.left_out())},
          {"timeline", ToJsonTree(run.timeline())}};
}

// With no "<", nothing in it can end the script element.
std::string ScriptJson(const ReportJson& json) {
  return absl::StrReplaceAll(
      json.dump(-1, ' ', /*ensure_ascii=*/true, ReportJson::error_handler_t::replace),
      {{"<", "\\u003c"}});
}

// A module at a data: URL has no folder, so its imports become bare names for this map.
std::string ImportMap() {
  ReportJson map;
  for (const char* const name : kReportModules) {
    map["imports"][name] =
        "data:text/javascript;base64," +
        absl::Base64Escape(absl::StrReplaceAll(AssetText(name), {{"from \"./", "from \""}}));
  }
  return ScriptJson(map);
}

// How a Content-Security-Policy names an inline script or style.
std::string PolicyHash(const std::string& text) {
  std::string hash(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(),
         reinterpret_cast<unsigned char*>(hash.data()));
  return absl::StrCat("'sha256-", absl::Base64Escape(hash), "'");
}

absl::Status WritePage(const std::string& path, const std::string& title, const KindTable& kinds,
                       ReportJson data) {
  data["title"] = title;
  data["version"] = Version();
  for (Kind kind = 0; kind < kinds.size(); ++kind)
    data["kinds"].push_back(
        {{"name", kinds.name(kind)}, {"bytes", kinds.unit(kind) == Unit::kBytes}});
  const std::string style = AssetText("uPlot.min.css") + AssetText("base.css") +
                            AssetText("widgets.css") + AssetText("plot.css") +
                            AssetText("report.css");
  const std::string library = AssetText("uPlot.iife.min.js");
  const std::string imports = ImportMap();
  const std::string start = R"(import "report.js";)";
  std::ofstream file(path);
  file << "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
       << "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
       << R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src )"
       << PolicyHash(style) << "; script-src data: " << PolicyHash(library) << " "
       << PolicyHash(imports) << " " << PolicyHash(start) << "\">\n"
       << "<title>fairshare report</title>\n<style>" << style << "</style>\n"
       << "<!-- The plots are by uPlot.\n\n"
       << AssetText("uPlot.LICENSE") << "\n-->\n"
       << "<script>" << library << "</script>\n"
       << "<script type=\"importmap\">" << imports << "</script>\n"
       << "<script type=\"module\">" << start << "</script>\n</head>\n<body>\n"
       << "<noscript>The report needs JavaScript.</noscript>\n<div id=\"root\"></div>\n"
       << R"(<script type="application/json" id="data">)" << ScriptJson(data) << "</script>\n"
       << "</body>\n</html>\n";
  file.close();
  return file.fail() ? FileError("write", path) : absl::OkStatus();
}

}  // namespace

absl::Status WriteReportPage(const std::string& path, const std::string& title,
                             const v1::Report& report, const KindTable& kinds) {
  return WritePage(path, title, kinds, {{"base", RunJson(report)}});
}

absl::Status WriteReportPage(const std::string& path, const std::string& title,
                             const v1::Comparison& comparison, const KindTable& kinds) {
  return WritePage(path, title, kinds,
                   {{"base", RunJson(comparison.base())},
                    {"other", RunJson(comparison.other())},
                    {"headline", comparison.headline()},
                    {"base_file", comparison.base_file()},
                    {"other_file", comparison.other_file()},
                    {"queues", ListJson(comparison.queues())},
                    {"users", ListJson(comparison.users())}});
}

}  // namespace fairshare
