#include "tasks/world.h"

#include <unistd.h>

#include <iostream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "api/client.h"
#include "base/files.h"
#include "base/fingerprint.h"
#include "base/text.h"

namespace fairshare {

namespace {

ClientOptions WayFromEnvironment() {
  ClientOptions way{.addresses = absl::StrSplit(Variable("FAIRSHARE_SERVER"), ','),
                    .token = Variable("FAIRSHARE_TOKEN"),
                    .channel = {.tls = Variable("FAIRSHARE_INSECURE_NO_TLS") != "1",
                                .server_name = Variable("FAIRSHARE_SERVER_NAME")},
                    .patience = absl::InfiniteDuration()};
  way.channel.authority = ReadFile(Variable("FAIRSHARE_CA_FILE")).value_or("");
  return way;
}

}  // namespace

World::World(v1::Step step) : step_(std::move(step)) {
  for (const int tasks : step_.tasks_by_member())
    first_ranks_.push_back(first_ranks_.back() + tasks);
}

std::string World::name() const {
  return absl::StrCat("fairshare.", Variable("FAIRSHARE_APP_ID"), ".",
                      absl::Hex(Fingerprint(step_.key())));
}

std::vector<std::string> World::Gather(const std::string& round, const std::string& part) const {
  if (step_.tasks_by_member_size() == 1) return {part};
  v1::GatherRequest request;
  if (uint64_t app = 0; absl::SimpleAtoi(Variable("FAIRSHARE_APP_ID"), &app))
    request.set_app_id(app);
  request.set_key(absl::StrCat(name(), " ", round));
  request.set_members(step_.tasks_by_member_size());
  request.set_member(step_.member());
  request.set_part(part);
  for (Client client(WayFromEnvironment());;) {
    const auto response = client.Call<v1::GatherResponse>(request);
    if (!response.ok() && !absl::IsDeadlineExceeded(response.status()))
      End(1,
          absl::StrCat("the MPI processes cannot find each other: ", response.status().message()));
    if (response.ok() && !response->parts().empty())
      return {response->parts().begin(), response->parts().end()};
  }
}

// Its tasks die with it.
void World::End(int status, const std::string& why) {
  std::cerr << absl::StrCat("fairshare: ", Printable(why), "\n");
  _exit(status);
}

}  // namespace fairshare
