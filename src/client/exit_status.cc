#include "client/exit_status.h"

#include "absl/strings/cord.h"

namespace fairshare {

namespace {

constexpr absl::string_view kUsageMark = "fairshare/usage";
constexpr absl::string_view kStatusMark = "fairshare/status";

}  // namespace

absl::Status FailedQuietly() { return absl::UnknownError(""); }

absl::Status ExitQuietlyWith(int status) {
  if (status == 0) return absl::OkStatus();
  absl::Status quiet = FailedQuietly();
  quiet.SetPayload(kStatusMark, absl::Cord(std::string(1, static_cast<char>(status))));
  return quiet;
}

std::optional<int> QuietStatusOf(const absl::Status& status) {
  const auto own = status.GetPayload(kStatusMark);
  return own ? std::optional<int>(static_cast<unsigned char>((*own)[0])) : std::nullopt;
}

absl::Status WrongUsage(absl::string_view message) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kUsageMark, absl::Cord());
  return status;
}

bool IsWrongUsage(const absl::Status& status) { return status.GetPayload(kUsageMark).has_value(); }

}  // namespace fairshare
