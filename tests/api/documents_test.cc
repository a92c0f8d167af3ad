#include "api/documents.h"

#include <nlohmann/json.hpp>

#include "fairshare/v1/query_service.pb.h"
#include "support/matchers.h"

namespace fairshare {
namespace {

// Protobuf's own printer would quote the counts, and print the token.
TEST(Documents, CountsAreNumbersAndIdsAreStrings) {
  v1::ListAppsResponse list;
  list.set_next_page_token("more");
  v1::App& app = *list.add_apps();
  app.set_id(7);
  app.set_pending(5'000'000'000);
  const nlohmann::json printed = nlohmann::json::parse(ToJson(list));
  EXPECT_EQ(printed["apps"][0]["id"], "7");
  EXPECT_EQ(printed["apps"][0]["pending"], 5'000'000'000);
  EXPECT_EQ(printed["apps"][0]["running"], 0);
  EXPECT_FALSE(printed.contains("next_page_token"));
}

}  // namespace
}  // namespace fairshare
