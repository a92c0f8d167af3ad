#include "tasks/pmi_server.h"

#include <sys/socket.h>

#include <array>
#include <cstdio>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace fairshare {

PmiServer::PmiServer(const World& world) : world_(world) {
  // Runs of members with one number of tasks, each as its first member, its length and that number.
  std::string mapping = "(vector";
  const auto& tasks = world.step().tasks_by_member();
  for (int first = 0, end = 0; first < tasks.size(); first = end) {
    while (end < tasks.size() && tasks[end] == tasks[first]) ++end;
    absl::StrAppend(&mapping, ",(", first, ",", end - first, ",", tasks[first], ")");
  }
  values_["PMI_process_mapping"] = mapping + ")";
}

void PmiServer::ShareNewValues() {
  for (const std::string& part :
       world_.Gather(absl::StrCat("pmi ", ++rounds_), std::exchange(unshared_, {}))) {
    const std::vector<std::string> lines = absl::StrSplit(part, '\n');
    for (size_t at = 0; at + 1 < lines.size(); at += 2) values_[lines[at]] = lines[at + 1];
  }
}

std::string PmiServer::Answer(Fields request) {
  const std::string& command = request["cmd"];
  if (command == "init")
    return absl::StrCat("response_to_init pmi_version=1 pmi_subversion=1 rc=",
                        request["pmi_version"] == "1" ? 0 : -1);
  if (command == "get_maxes") return "maxes kvsname_max=256 keylen_max=64 vallen_max=1024";
  if (command == "get_appnum") return "appnum appnum=0";
  if (command == "get_universe_size") return absl::StrCat("universe_size size=", world_.size());
  if (command == "get_my_kvsname") return "my_kvsname kvsname=" + world_.name();
  if (command == "finalize") return "finalize_ack";
  if (command == "barrier_in") {
    barrier_.arrive_and_wait();
    return "barrier_out";
  }
  const std::lock_guard lock(mutex_);
  if (command == "put") {
    absl::StrAppend(&unshared_, request["key"], "\n", values_[request["key"]] = request["value"],
                    "\n");
    return "put_result rc=0 msg=success";
  }
  if (command == "get") {
    const auto found = values_.find(request["key"]);
    return found == values_.end() ? "get_result rc=-1 msg=key_not_found value=unknown"
                                  : "get_result rc=0 msg=success value=" + found->second;
  }
  int status = 1;
  if (command == "abort" && absl::SimpleAtoi(request["exitcode"], &status))
    World::End(status, "an MPI process has aborted");
  World::End(1, "an MPI process asked for " + Quoted(command) + ", which is not offered");
}

void PmiServer::Serve(int socket) {
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(fdopen(socket, "r"), fclose);
  for (std::array<char, 4096> line{}; fgets(line.data(), line.size(), stream.get()) != nullptr;) {
    Fields request;
    for (const absl::string_view word :
         absl::StrSplit(line.data(), absl::ByAnyChar(" \n"), absl::SkipEmpty()))
      request.insert(
          std::pair<std::string, std::string>(absl::StrSplit(word, absl::MaxSplits('=', 1))));
    const std::string answer = "cmd=" + Answer(std::move(request)) + "\n";
    send(socket, answer.data(), answer.size(), MSG_NOSIGNAL);
  }
}

}  // namespace fairshare
