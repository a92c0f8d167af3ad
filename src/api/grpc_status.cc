#include "api/grpc_status.h"

#include <algorithm>

#include "base/status.h"
#include "base/text.h"
#include "fairshare/v1/errors.pb.h"

namespace fairshare {

namespace {

// It travels in the metadata, of which a client takes 8 KiB by default, and a byte may take three.
std::string Shortened(absl::string_view message) {
  constexpr size_t kMostBytes = 2000;
  if (message.size() <= kMostBytes) return std::string(message);
  absl::string_view kept = message.substr(0, std::min(message.rfind('\n', kMostBytes), kMostBytes));
  for (int i = 0; i < 3 && !IsUtf8(kept); ++i) kept.remove_suffix(1);
  const int64_t lines = std::ranges::count(message.substr(kept.size()), '\n');
  return absl::StrCat(kept, lines == 0 ? "..." : "\nand " + Counted(lines, "more line"));
}

}  // namespace

grpc::Status ToGrpc(const absl::Status& status) {
  const auto code = static_cast<grpc::StatusCode>(status.code());
  const std::string message = Shortened(status.message());
  if (!IsTooBusy(status)) return {code, message};
  v1::ErrorStatus rich;
  rich.set_code(code);
  rich.set_message(message);
  rich.add_details()->set_type_url(std::string(kRetryInfo));
  return {code, message, rich.SerializeAsString()};
}

absl::Status FromGrpc(const grpc::Status& status) {
  return StatusFromWire(status.error_code(), status.error_message(), status.error_details());
}

absl::Status StatusFromWire(int code, const std::string& message, const std::string& details) {
  absl::Status converted(static_cast<absl::StatusCode>(code), message);
  if (v1::ErrorStatus rich; rich.ParseFromString(details)) {
    for (const v1::ErrorStatus::Detail& detail : rich.details()) {
      if (detail.type_url() == kRetryInfo) converted.SetPayload(kRetryInfo, absl::Cord());
    }
  }
  return converted;
}

}  // namespace fairshare
