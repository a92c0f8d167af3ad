#include "tasks/pmix_host.h"

#include <pmix.h>
#include <pmix_server.h>
#include <unistd.h>

#include <atomic>
#include <numeric>
#include <thread>

#include "absl/strings/str_join.h"
#include "base/status.h"

namespace fairshare {

namespace {

// The library's callbacks have no argument for it.
const World* hosted = nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

absl::Status CheckPmix(const char* step, pmix_status_t status) {
  return status == PMIX_SUCCESS || status == PMIX_OPERATION_SUCCEEDED
             ? absl::OkStatus()
             : WrongState(step, ": ", PMIx_Error_string(status));
}

// Members may share a machine and yet not their memory, so each counts as a host of its own.
std::string HostOf(int member) { return absl::StrCat("member", member); }

class InfoList {
 public:
  InfoList() = default;
  InfoList(const InfoList&) = delete;
  InfoList& operator=(const InfoList&) = delete;
  ~InfoList() { PMIx_Info_list_release(list_); }

  InfoList& Add(const char* key, const void* value, pmix_data_type_t type) {
    PMIx_Info_list_add(list_, key, value, type);
    return *this;
  }
  InfoList& Text(const char* key, const std::string& text) {
    return Add(key, text.c_str(), PMIX_STRING);
  }
  InfoList& Count(const char* key, uint32_t count) { return Add(key, &count, PMIX_UINT32); }

  // It is never freed, as the library may read it later.
  pmix_data_array_t ToArray() const {
    pmix_data_array_t array{};
    PMIx_Info_list_convert(list_, &array);
    return array;
  }

 private:
  void* list_ = PMIx_Info_list_start();
};

// NOLINTBEGIN(readability-non-const-parameter): the library gives the type.
pmix_status_t Fence(const pmix_proc_t* processes, size_t count, const pmix_info_t* /*info*/,
                    size_t /*infos*/, char* data, size_t size, pmix_modex_cbfunc_t done,
                    void* context) {
  static std::atomic<int> rounds = 0;
  if (count != 1 || processes->rank != PMIX_RANK_WILDCARD) return PMIX_ERR_NOT_SUPPORTED;
  std::thread([=, round = ++rounds, part = std::string(data == nullptr ? "" : data, size)] {
    auto all = std::make_unique<std::string>(
        absl::StrJoin(hosted->Gather(absl::StrCat("pmix ", round), part), ""));
    const std::string& bytes = *all;
    const auto release = [](void* owned) {
      std::unique_ptr<std::string>(static_cast<std::string*>(owned)).reset();
    };
    done(PMIX_SUCCESS, bytes.data(), bytes.size(), context, release, all.release());
  }).detach();
  return PMIX_SUCCESS;
}
// NOLINTEND(readability-non-const-parameter)

pmix_status_t Abort(const pmix_proc_t* process, void* /*object*/, int status,
                    const char* /*message*/, pmix_proc_t* /*others*/, size_t /*count*/,
                    pmix_op_cbfunc_t /*done*/, void* /*context*/) {
  World::End(status, absl::StrCat("MPI rank ", process->rank, " has aborted"));
}

absl::Status RegisterWorld(const World& world, const std::string& directory) {
  const v1::Step& step = world.step();
  std::vector<std::string> hosts;
  std::vector<std::string> ranks;
  InfoList job;
  for (int member = 0; member < step.tasks_by_member_size(); ++member) {
    std::vector<int> own(step.tasks_by_member(member));
    std::iota(own.begin(), own.end(), world.FirstRankOf(member));
    hosts.push_back(HostOf(member));
    ranks.push_back(absl::StrJoin(own, ","));
  }
  char* host_map = nullptr;
  char* rank_map = nullptr;
  RETURN_IF_ERROR(CheckPmix("naming the hosts",
                            PMIx_generate_regex(absl::StrJoin(hosts, ",").c_str(), &host_map)));
  RETURN_IF_ERROR(CheckPmix("naming the ranks",
                            PMIx_generate_ppn(absl::StrJoin(ranks, ";").c_str(), &rank_map)));
  job.Text(PMIX_JOBID, world.name()).Text(PMIX_TMPDIR, directory).Text(PMIX_NSDIR, directory);
  job.Count(PMIX_UNIV_SIZE, world.size())
      .Count(PMIX_JOB_SIZE, world.size())
      .Count(PMIX_MAX_PROCS, world.size());
  job.Count(PMIX_JOB_NUM_APPS, 1).Count(PMIX_APPNUM, 0).Count(PMIX_NUM_NODES, hosts.size());
  job.Add(PMIX_NODE_MAP, host_map, PMIX_REGEX).Add(PMIX_PROC_MAP, rank_map, PMIX_REGEX);
  const pmix_data_array_t info = job.ToArray();
  return CheckPmix("registering the job",
                   PMIx_server_register_nspace(world.name().c_str(), step.tasks_size(),
                                               static_cast<pmix_info_t*>(info.array), info.size,
                                               nullptr, nullptr));
}

}  // namespace

absl::StatusOr<std::vector<std::vector<std::string>>> StartPmix(const World& world,
                                                                const std::string& directory) {
  static pmix_server_module_t callbacks{.abort = Abort, .fence_nb = Fence};
  hosted = &world;
  // NOLINTBEGIN(concurrency-mt-unsafe): there is one thread so far.
  // Neither shared memory nor a survey of the machine's devices is worth its time here.
  setenv("PMIX_MCA_gds", "hash", 1);
  setenv("HWLOC_PLUGINS_PATH", "/dev/null", 1);
  // NOLINTEND(concurrency-mt-unsafe)
  const pmix_data_array_t settings = InfoList()
                                         .Text(PMIX_SERVER_TMPDIR, directory)
                                         .Text(PMIX_SYSTEM_TMPDIR, directory)
                                         .Text(PMIX_HOSTNAME, HostOf(world.step().member()))
                                         .ToArray();
  RETURN_IF_ERROR(CheckPmix(
      "starting",
      PMIx_server_init(&callbacks, static_cast<pmix_info_t*>(settings.array), settings.size)));
  RETURN_IF_ERROR(RegisterWorld(world, directory));
  std::vector<std::vector<std::string>> environments;
  for (int task = 0; task < world.step().tasks_size(); ++task) {
    pmix_proc_t process{.rank = static_cast<pmix_rank_t>(world.first_rank() + task)};
    world.name().copy(std::data(process.nspace), PMIX_MAX_NSLEN);
    char** variables = nullptr;
    RETURN_IF_ERROR(CheckPmix(
        "registering a task",
        PMIx_server_register_client(&process, getuid(), getgid(), nullptr, nullptr, nullptr)));
    RETURN_IF_ERROR(CheckPmix("preparing a task", PMIx_server_setup_fork(&process, &variables)));
    // Open MPI 4 otherwise takes itself for a world of one.
    environments.push_back({"OMPI_MCA_schizo=^orte"});
    for (char** variable = variables; *variable != nullptr; ++variable)
      environments.back().emplace_back(*variable);
  }
  return environments;
}

}  // namespace fairshare
