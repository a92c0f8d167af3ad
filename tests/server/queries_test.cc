#include "api/queries.h"

#include "api/to_proto.h"
#include "support/core_test.h"

namespace fairshare {
namespace {

using Answers = CoreTest;

TEST_F(Answers, APageOfUsersEndsAmongQueuesThatHaveNone) {
  std::string file = "queues:\n";
  for (int parent = 0; parent < 21; ++parent) {
    absl::StrAppend(&file, "- name: p", parent, "\n  queues:\n");
    for (int leaf = 0; leaf < 1000; ++leaf) absl::StrAppend(&file, "  - name: q", leaf, "\n");
  }
  Start(file);
  Submit(AppOf(Cpus(1), "p20.q999"));
  v1::ListUsersRequest request;
  const auto next_page = [&] {
    v1::ListUsersResponse page;
    EXPECT_TRUE(IsOk(Answer(view(), request, page)));
    request.set_page_token(page.next_page_token());
    return std::pair(page.users_size(), !page.next_page_token().empty());
  };
  request.set_name("ana");
  EXPECT_EQ(next_page(), std::pair(1, true));
  EXPECT_EQ(next_page(), std::pair(2, false));
  request.set_queue("p20.q999");
  EXPECT_EQ(next_page(), std::pair(1, false));
}

TEST_F(Answers, WorkBehindMaxParallelWaits) {
  AddNode("n", 8);
  RequestSpec array = Cpus(5);
  array.array.max_parallel = 2;
  EXPECT_EQ(PendingOf(Submit(AppOf(array))), 3);
}

}  // namespace
}  // namespace fairshare
