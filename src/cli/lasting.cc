#include "cli/lasting.h"

#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <nlohmann/json.hpp>

#include "absl/time/time.h"
#include "api/client.h"
#include "base/text.h"

namespace fairshare {
namespace {

absl::StatusOr<spdlog::level::level_enum> ParseLogLevel(const std::string& text) {
  const spdlog::level::level_enum level = spdlog::level::from_str(text);
  if (level == spdlog::level::off && text != "off")
    return Invalid(Quoted(text), " is not debug, info, warn, error or off");
  return level;
}

absl::StatusOr<bool> ParseLogFormat(const std::string& text) {
  if (text == "text" || text == "json") return text == "json";
  return Invalid(Quoted(text), " is not text or json");
}

class JsonLogFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const nlohmann::ordered_json object = {
        {"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(entry.time),
                                  absl::UTCTimeZone())},
        {"level", spdlog::level::to_string_view(entry.level).data()},
        {"message", std::string(entry.payload.begin(), entry.payload.end())}};
    out.append(
        object.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) +
        "\n");
  }
  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<JsonLogFormatter>();
  }
};

}  // namespace

void LogFlag::AddTo(CliCommand& command) {
  command
      .Option("--log-level", "LEVEL", Into(level_, ParseLogLevel),
              "debug, info (default), warn, error or off")
      .Option("--log-format", "KIND", Into(json_, ParseLogFormat),
              "text (default), or json for one object a line");
}

void LogFlag::SetUpLogs() const {
  spdlog::set_default_logger(spdlog::stderr_color_mt("fairshare"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  if (json_) spdlog::set_formatter(std::make_unique<JsonLogFormatter>());
  spdlog::set_level(level_);
  SendGrpcLogsTo([](absl::string_view line) { spdlog::debug("gRPC: {}", Printable(line)); });
}

}  // namespace fairshare
