#include "support/etcd_cluster.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"

namespace fairshare {
namespace {

// Members must know each other's ports before they start.
std::string FreeAddress() {
  const FileHandle held(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  if (bind(held.get(), generic, size) != 0 || getsockname(held.get(), generic, &size) != 0)
    throw std::runtime_error("no port is free");
  return absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
}

}  // namespace

EtcdCluster::EtcdCluster(int size, const std::vector<std::string>& tls_flags)
    : scheme_(tls_flags.empty() ? "http://" : "https://") {
  std::vector<std::pair<std::string, std::string>> peers;
  peers.reserve(size);
  for (int i = 0; i < size; ++i)
    peers.emplace_back(absl::StrCat("m", i), "http://" + FreeAddress());
  for (const auto& [name, peer] : peers) {
    const std::string url = scheme_ + addresses_.emplace_back(FreeAddress());
    std::vector<std::string> command = {
        "etcd",
        "--name=" + name,
        "--data-dir=" + files_.PathOf(name),
        "--listen-client-urls=" + url,
        "--advertise-client-urls=" + url,
        "--listen-peer-urls=" + peer,
        "--initial-advertise-peer-urls=" + peer,
        "--snapshot-count=2000",
        "--initial-cluster=" + absl::StrJoin(peers, ",", absl::PairFormatter("="))};
    command.insert(command.end(), tls_flags.begin(), tls_flags.end());
    processes_.push_back(std::make_unique<Process>(command));
  }
  for (const std::unique_ptr<Process>& process : processes_) {
    if (process->AwaitLog("ready to serve client").empty())
      throw std::runtime_error("etcd did not start: " + process->Wait().err);
  }
}

std::string EtcdCluster::urls() const { return scheme_ + absl::StrJoin(addresses_, "," + scheme_); }

void EtcdCluster::Signal(int signal) const {
  for (const std::unique_ptr<Process>& process : processes_) process->Signal(signal);
}

}  // namespace fairshare
