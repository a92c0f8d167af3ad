#include "api/grpc_status.h"

#include "base/status.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

TEST(GrpcStatus, ABusyRefusalIsKnownByItsDetailAndNotItsWords) {
  const absl::Status busy = Within("here", TooBusy("it is full"));
  const grpc::Status sent = ToGrpc(busy);
  EXPECT_EQ(sent.error_code(), grpc::RESOURCE_EXHAUSTED);
  EXPECT_EQ(sent.error_message(), "here: it is full; try again shortly");
  EXPECT_TRUE(IsTooBusy(FromGrpc(sent)));
  EXPECT_TRUE(IsTooBusy(FromGrpc({sent.error_code(), "other words", sent.error_details()})));
  EXPECT_FALSE(IsTooBusy(FromGrpc(ToGrpc(Exhausted(busy.message())))));
  EXPECT_FALSE(IsTooBusy(FromGrpc({sent.error_code(), sent.error_message(), "\xff"})));
}

}  // namespace
}  // namespace fairshare
