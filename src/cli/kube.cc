#include <unistd.h>

#include <csignal>
#include <thread>

#include "cli/commands.h"
#include "cli/flags.h"
#include "cli/lasting.h"
#include "kube/adapter.h"
#include "kube/objects.h"
#include "web/http_server.h"

namespace fairshare {

namespace {

struct KubeFlags {
  std::string kubeconfig;
  std::vector<std::string> scheduler_names;
  std::string probes;
  ServerFlags server;
  LogFlag log;
};

absl::StatusOr<std::unique_ptr<HttpServer>> StartProbes(const std::string& listen,
                                                        const kube::AdapterState& state) {
  // They take no token and tell nothing, so they need no TLS.
  static const DaemonOptions kPlain{.allow_plaintext = true};
  if (listen.empty()) return nullptr;
  return HttpServer::Start(listen, kPlain, [&state](const HttpRequest& request) {
    if (request.path != "/healthz" && request.path != "/readyz")
      return HttpRefusal(NotFound("there are only /healthz and /readyz"));
    return request.path == "/healthz" || state.is_ready
               ? HttpResponse{"ok\n"}
               : HttpRefusal(absl::UnavailableError("it lacks the daemon or the API server"));
  });
}

absl::Status RunKube(const KubeFlags& flags) {
  ASSIGN_OR_RETURN(kube::ApiAccess access, kube::FindApiAccess(flags.kubeconfig));
  flags.log.SetUpLogs();
  const Signals signals = Signals::ThatEnd();
  ASSIGN_OR_RETURN(const Client daemon, flags.server.Connect());
  kube::AdapterState state;
  ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> probes, StartProbes(flags.probes, state));
  const std::jthread waiter([&] {
    signals.Wait();
    state.must_stop = true;
  });
  std::vector<std::string> names = flags.scheduler_names;
  names.emplace_back(kube::kSchedulerName);
  absl::Status status = kube::RunAdapter(std::move(access), names, daemon, state);
  kill(getpid(), SIGTERM);
  return status;
}

}  // namespace

void AddKube(CliCommand& root) {
  const auto flags = std::make_shared<KubeFlags>();
  CliCommand command = root.Add("kube", "Schedule the pods that have schedulerName: fairshare",
                                {"fairshare kube --kubeconfig ~/.kube/config"});
  command
      .Option("--kubeconfig", "FILE", flags->kubeconfig,
              "By default $KUBECONFIG, else the pod's service account, else ~/.kube/config")
      .Options(
          "--also-as", "NAME",
          [flags](const std::string& name) {
            flags->scheduler_names.push_back(name);
            return absl::OkStatus();
          },
          "Also schedule the pods that name this scheduler, such as volcano")
      .Option("--probes", "ADDR", flags->probes,
              "HOST:PORT for /healthz and /readyz; by default none");
  flags->log.AddTo(command);
  flags->server.AddTo(command);
  command.Run([flags] { return RunKube(*flags); });
}

}  // namespace fairshare
