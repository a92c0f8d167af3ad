#include "api/grpc_status.h"

#include "base/status.h"
#include "fairshare/v1/errors.pb.h"

namespace fairshare {

grpc::Status ToGrpc(const absl::Status& status) {
  const auto code = static_cast<grpc::StatusCode>(status.code());
  const std::string message(status.message());
  if (!IsTooBusy(status)) return {code, message};
  v1::ErrorStatus rich;
  rich.set_code(code);
  rich.set_message(message);
  rich.add_details()->set_type_url(std::string(kRetryInfo));
  return {code, message, rich.SerializeAsString()};
}

absl::Status FromGrpc(const grpc::Status& status) {
  absl::Status converted(static_cast<absl::StatusCode>(status.error_code()),
                         status.error_message());
  if (v1::ErrorStatus rich; rich.ParseFromString(status.error_details())) {
    for (const v1::ErrorStatus::Detail& detail : rich.details()) {
      if (detail.type_url() == kRetryInfo) converted.SetPayload(kRetryInfo, absl::Cord());
    }
  }
  return converted;
}

}  // namespace fairshare
