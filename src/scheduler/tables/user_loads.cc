#include "scheduler/tables/user_loads.h"

namespace fairshare {
namespace {

constexpr size_t kBytesPerText = sizeof(std::string);

size_t BytesOfTexts(const std::vector<std::string>& texts) {
  size_t bytes = 0;
  for (const std::string& text : texts) bytes += kBytesPerText + text.size();
  return bytes;
}

template <typename Map, typename Key>
void CountUse(Map& uses, const Key& key, int64_t by) {
  uses[key] += by;
  if (uses[key] == 0) uses.erase(key);
}

void CountRequest(UserLoad& load, const RequestSpec& request, const Quantities& amounts,
                  int64_t sign) {
  load.requests += sign;
  CountUse(load.kind_sets, amounts.Kinds(), sign);
  for (const Kind kind : amounts.Kinds())
    load.demand[kind] += __int128_t{amounts[kind]} * request.number * sign;
  for (const Selector* const selector : {&request.selector, &request.placement.prefer}) {
    if (!selector->empty()) CountUse(load.selectors, *selector, sign);
  }
}

// One that is restored for an app that has retired has no shape.
Quantities AmountsOf(const Request& request) {
  return request.shape != nullptr ? request.shape->amounts : Quantities();
}

bool HasEnvironment(const Request& request) {
  return request.spec.command != nullptr && !request.spec.command->environment.empty();
}

}  // namespace

size_t BytesOf(const AppSettings& settings) {
  size_t bytes = BytesOfTexts(settings.groups);
  for (const auto& [key, value] : settings.labels)
    bytes += 2 * kBytesPerText + key.size() + value.size();
  return bytes;
}

size_t BytesOf(const RequestSpec& request) {
  constexpr size_t kBytesPerRequest = 256;
  size_t bytes = kBytesPerRequest + request.array.indexes.size() * sizeof(int64_t) +
                 BytesOfTexts(request.placement.volumes);
  for (const Selector* const selector : {&request.selector, &request.placement.prefer}) {
    for (const auto& [key, values] : *selector) bytes += key.size() + BytesOfTexts(values);
  }
  if (const Command* const command = request.command.get())
    bytes += BytesOfTexts(command->arguments) + command->OtherBytes();
  return bytes;
}

const UserLoad& UserLoads::Of(const std::string& user) const {
  static const UserLoad kNothing;
  const auto found = by_user_.find(user);
  return found == by_user_.end() ? kNothing : found->second;
}

void UserLoads::Add(App& app) {
  UserLoad& load = by_user_[app.facts.settings.user];
  ++load.apps;
  load.bytes += app.bytes = BytesOf(app.facts.settings);
}

void UserLoads::Add(Request& request, uint64_t stored_id) {
  UserLoad& load = by_user_[request.app->facts.settings.user];
  const size_t bytes = BytesOf(request.spec);
  request.app->bytes += bytes;
  load.bytes += bytes;
  CountRequest(load, request.spec, AmountsOf(request), 1);
  if (!HasEnvironment(request)) return;

  const auto [at, is_new] = load.environments.try_emplace(request.spec.command->environment);
  auto& [environment, shared] = *at;
  if (is_new) {
    shared = {.id = stored_id != 0 ? stored_id : ++last_environment_, .bytes = environment.Bytes()};
    if (stored_id == 0) changes_.environments.emplace_back(shared.id, environment);
    load.retired_bytes += shared.bytes;
  } else {
    Command command = *request.spec.command;
    command.environment = environment;
    request.spec.command = std::make_shared<const Command>(std::move(command));
  }
  request.environment_id = shared.id;
  ++shared.uses;
  if (shared.live_uses++ > 0) return;
  load.retired_bytes -= shared.bytes;
  load.bytes += shared.bytes;
}

void UserLoads::ChangeNumber(const Request& request, int64_t by) {
  UserLoad& load = by_user_[request.app->facts.settings.user];
  for (const Kind kind : request.shape->kinds)
    load.demand[kind] += __int128_t{request.shape->amounts[kind]} * by;
}

void UserLoads::Count(const Request& request, int64_t sign) {
  CountRequest(by_user_[request.app->facts.settings.user], request.spec, AmountsOf(request), sign);
}

void UserLoads::Retire(App& app) {
  UserLoad& load = by_user_[app.facts.settings.user];
  size_t bytes = app.bytes;
  for (const std::unique_ptr<Request>& request : app.requests) {
    CountRequest(load, request->spec, AmountsOf(*request), -1);
    if (!HasEnvironment(*request)) continue;
    UserLoad::SharedEnvironment& shared = load.environments.at(request->spec.command->environment);
    if (--shared.live_uses == 0) bytes += shared.bytes;
  }
  --load.apps;
  load.bytes -= bytes;
  load.retired_bytes += bytes;
  load.retired.push_back(&app);
  grown_.insert(app.facts.settings.user);
}

// Only for an app that has retired.
void UserLoads::DropUse(UserLoad& load, Request& request) {
  const auto shared = load.environments.find(request.spec.command->environment);
  request.environment_id = 0;
  if (--shared->second.uses > 0) return;
  load.retired_bytes -= shared->second.bytes;
  changes_.forgotten.environments.push_back(shared->second.id);
  load.environments.erase(shared);
}

void UserLoads::EraseEnvironments(App& app) {
  for (const std::unique_ptr<Request>& request : app.requests) {
    if (!HasEnvironment(*request)) continue;
    DropUse(by_user_[app.facts.settings.user], *request);
    Command command = *request->spec.command;
    command.erased_digest = std::exchange(command.environment, {}).Digest();
    request->spec.command = std::make_shared<const Command>(std::move(command));
    changes_.request_specs.push_back(request.get());
  }
}

void UserLoads::Forget(App& app) {
  const auto at = by_user_.find(app.facts.settings.user);
  UserLoad& load = at->second;
  for (const std::unique_ptr<Request>& request : app.requests) {
    if (HasEnvironment(*request)) DropUse(load, *request);
  }
  load.retired_bytes -= app.bytes;
  load.retired.erase(std::ranges::find(load.retired, &app));
  if (load.apps == 0 && load.retired.empty()) by_user_.erase(at);
}

}  // namespace fairshare
