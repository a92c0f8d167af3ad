#include "client/lookup.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/text.h"
#include "fairshare/v1/query_service.pb.h"

namespace fairshare {

absl::Status ForEachNamed(const std::vector<std::string>& names,
                          absl::FunctionRef<absl::Status(const std::string&)> act) {
  absl::Status all;
  for (const std::string& name : names) {
    const absl::Status status = act(name);
    if (status.ok()) continue;
    all = all.ok() ? status
                   : absl::Status(all.code(), absl::StrCat(all.message(), "\n", status.message()));
    if (absl::IsUnavailable(status) || absl::IsUnauthenticated(status)) break;
  }
  return all;
}

absl::StatusOr<v1::App> FindApp(Client& client, const std::string& id_or_name) {
  RETURN_IF_ERROR(CheckName("the app", id_or_name));
  v1::GetAppRequest request;

  absl::StatusOr<v1::GetAppResponse> by_id = absl::NotFoundError("");
  uint64_t id = 0;
  const bool is_number =
      std::ranges::all_of(id_or_name, absl::ascii_isdigit) && absl::SimpleAtoi(id_or_name, &id);
  if (is_number) {
    request.set_app_id(id);
    by_id = client.Call<v1::GetAppResponse>(request);
    if (by_id.ok()) return by_id->app();
    if (!absl::IsNotFound(by_id.status())) return by_id.status();
  }
  request.set_name(id_or_name);
  const auto by_name = client.Call<v1::GetAppResponse>(request);
  if (by_name.ok()) return by_name->app();
  return is_number && absl::IsNotFound(by_name.status()) ? by_id.status() : by_name.status();
}

absl::StatusOr<v1::ExplainAppResponse> ExplainById(Client& client, uint64_t app) {
  v1::ExplainAppRequest request;
  request.set_app_id(app);
  return client.Call<v1::ExplainAppResponse>(request);
}

absl::StatusOr<std::vector<v1::Allocation>> FindRunning(Client& client, const v1::App& app,
                                                        const std::vector<int64_t>& indexes) {
  v1::ListAllocationsRequest request;
  request.set_app_id(app.id());
  request.add_states(v1::ALLOCATION_STATE_RUNNING);
  request.add_states(v1::ALLOCATION_STATE_STOPPING);
  ASSIGN_OR_RETURN(const auto list, client.List<v1::ListAllocationsResponse>(request));
  std::vector<v1::Allocation> running;
  std::ranges::copy_if(
      list.allocations(), std::back_inserter(running), [&](const v1::Allocation& allocation) {
        return indexes.empty() || std::ranges::binary_search(indexes, allocation.index());
      });
  std::ranges::stable_sort(running, {}, &v1::Allocation::index);
  if (!running.empty()) return running;
  return WrongState(indexes.empty() ? "" : "that index of ", "app ", app.id(), " is not running",
                    app.reason().empty() ? "" : ": ", app.reason());
}

absl::StatusOr<std::vector<v1::Request>> FindRequests(Client& client, uint64_t app,
                                                      const std::string& name) {
  v1::GetAppRequest question;
  question.set_app_id(app);
  std::vector<v1::Request> found;
  do {
    ASSIGN_OR_RETURN(const auto page, client.Call<v1::GetAppResponse>(question));
    for (const v1::RequestStatus& status : page.requests()) {
      if (name.empty() && !found.empty() && status.request().continues().empty())
        return Invalid("the app does not have exactly one request; name one with --request");
      if (name.empty() || status.request().name() == name) found.push_back(status.request());
    }
    question.set_first_request(page.next_request());
  } while (question.first_request() > 0 && (name.empty() || found.empty()));
  if (!found.empty()) return found;
  return NotFound("app ", app, " has no request", name.empty() ? "" : " named " + Quoted(name));
}

absl::StatusOr<v1::Request> FindRequest(Client& client, uint64_t app, const std::string& name) {
  ASSIGN_OR_RETURN(std::vector<v1::Request> parts, FindRequests(client, app, name));
  return std::move(parts.back());
}

absl::StatusOr<std::vector<v1::App>> FindApps(Client& client,
                                              const std::vector<std::string>& ids_or_names) {
  std::vector<v1::App> apps;
  for (const std::string& name : ids_or_names) {
    ASSIGN_OR_RETURN(apps.emplace_back(), FindApp(client, name));
  }
  return apps;
}

}  // namespace fairshare
