#include <array>
#include <cstring>
#include <iostream>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/duration.h"
#include "base/files.h"
#include "base/limits.h"
#include "base/ranges.h"
#include "base/text.h"
#include "client/lookup.h"
#include "fairshare/v1/admin_service.pb.h"
#include "fairshare/v1/app_service.pb.h"
#include "slurm/commands.h"
#include "slurm/job_fields.h"
#include "slurm/node_fields.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

constexpr absl::string_view kJobForm = R"( JobName={Name}
   UserId={UserName}({UserID}) GroupId={GroupName}
   Priority={PriorityLong} Nice={Nice} Account={Account} QOS={QOS}
   JobState={State} Reason={Reason} Dependency={Dependency}
   Requeue={Requeue} Restarts={RestartCnt} ExitCode={exit_code}
   RunTime={RunTime} TimeLimit={WholeTimeLimit}
   SubmitTime={SubmitTime} EligibleTime={EligibleTime}
   StartTime={StartTime} EndTime={EndTime}
   Partition={Partition}
   NodeList={NodeList}
   BatchHost={BatchHost}
   NumNodes={NumNodes} NumCPUs={NumCPUs} NumTasks={NumTasks} CPUs/Task={cpus-per-task}
   TRES={tres}
   MinCPUsNode={MinCPUs} MinMemoryNode={MinMemory}
   Features={Feature}
   Command={Command}
   WorkDir={WorkDir}
   Comment={Comment}
   SystemComment={Why}
   StdErr={StdErr}
   StdOut={StdOut}
)";

constexpr absl::string_view kNodeForm = R"(NodeName={NodeHost} CoresPerSocket={Cores}
   CPUAlloc={AllocCPUs} CPUTot={CPUs}
   AvailableFeatures={Features}
   ActiveFeatures={Features}
   Gres={Gres}
   NodeAddr={NodeAddr} NodeHostName={NodeHost}
   RealMemory={Memory} AllocMem={AllocMem} FreeMem={FreeMem} Sockets={Sockets}
   State={StateComplete} ThreadsPerCore={Threads} TmpDisk={Disk}
   Partitions={Partitions}
   CfgTRES={CfgTRES}
   AllocTRES={AllocTRES}
   GresUsed={GresUsed}
   Reason={Reason}
)";

constexpr absl::string_view kPartitionForm = R"(PartitionName={PartitionName}
   AllowGroups=ALL AllowAccounts=ALL Default={IsDefault}
   MaxNodes=UNLIMITED MaxTime={MaxTime}
   Nodes={NodeList}
   State=UP TotalCPUs={TotalCPUs} TotalNodes={Nodes}
)";

// What follows a command's own words.
struct Call {
  Client& client;
  Words rest;
  bool on_one_line = false;
};

template <typename Row>
void ShowForm(const Call& call, const Fields<Row>& fields, absl::string_view form,
              const std::vector<Row>& rows) {
  const std::string text = call.on_one_line
                               ? absl::StrReplaceAll(form, {{"\n   ", " "}, {"\n", ""}})
                               : std::string(form);
  Layout::OfForm(NamesOf(fields), text).Print(fields, rows, /*with_headings=*/false);
}

absl::Status ShowJobs(const Call& call) {
  std::vector<Job> jobs;
  for (const std::string& id : SplitIds(call.rest)) {
    const absl::StatusOr<JobChoice> choice = FindJob(call.client, id);
    if (absl::IsNotFound(choice.status()))
      return FailWith("slurm_load_jobs error: Invalid job id specified");
    RETURN_IF_ERROR(choice.ok() ? AddJobs(call.client, *choice, {.ended = true}, jobs)
                                : choice.status());
  }
  if (call.rest.empty()) {
    RETURN_IF_ERROR(JobFilter().ForEachApp(call.client, /*only_live=*/true, [&](v1::App app) {
      return AddJobs(call.client, {std::move(app)}, {}, jobs);
    }));
  }
  if (jobs.empty()) std::cout << "No jobs in the system\n";
  for (const Job& job : jobs)
    ShowForm(call, QueueFields(),
             absl::StrCat(
                 "JobId={JobID}",
                 job.record->is_array() ? " ArrayJobId={ArrayJobID} ArrayTaskId={ArrayTaskID}" : "",
                 kJobForm),
             {job});
  return absl::OkStatus();
}

absl::Status ShowNodes(const Call& call) {
  ASSIGN_OR_RETURN(const Cluster cluster, Cluster::Read(call.client));
  ASSIGN_OR_RETURN(const Words names, call.rest.empty() ? Words() : ExpandNames(call.rest[0]));
  std::vector<NodeGroup> rows;
  for (const v1::Node& node : cluster.nodes) {
    if (names.empty() || std::ranges::count(names, node.name()) > 0)
      rows.push_back({.nodes = {&node}});
  }
  ShowForm(call, NodeFields(), kNodeForm, rows);
  return rows.size() < names.size() ? FailWith("Node " + call.rest[0] + " not found")
                                    : absl::OkStatus();
}

absl::Status ShowPartitions(const Call& call) {
  ASSIGN_OR_RETURN(const Cluster cluster, Cluster::Read(call.client));
  ASSIGN_OR_RETURN(std::vector<NodeGroup> rows, PartitionGroups(call.client, cluster));
  std::erase_if(rows, [&](const NodeGroup& row) {
    return !call.rest.empty() && row.partition != call.rest[0];
  });
  ShowForm(call, NodeFields(), kPartitionForm, rows);
  return rows.empty() ? FailWith("Partition " + call.rest[0] + " not found") : absl::OkStatus();
}

absl::Status ShowConfig(const Call& /*call*/) {
  const std::map<std::string, std::string> settings = {
      {"AccountingStorageType", "accounting_storage/slurmdbd"},
      {"ClusterName", kClusterName},
      {"GresTypes", "gpu"},
      {"MaxArraySize", absl::StrCat(limits::kListedIndexes)},
      {"MaxJobCount", absl::StrCat(limits::kLiveApps)},
      {"MinJobAge", absl::StrCat(kListedSeconds, " sec")},
      {"MpiDefault", "pmix"},
      {"SelectType", "select/cons_tres"},
      {"SelectTypeParameters", "CR_CPU_MEMORY"}};
  std::cout << "Configuration data as of " << MomentText(UnixSeconds(absl::Now()), "") << '\n';
  for (const auto& [key, value] : settings)
    std::cout << absl::StrFormat("%-23s = %s\n", key, value);
  return absl::OkStatus();
}

absl::Status Ping(const Call& call) {
  RETURN_IF_ERROR(call.client.Kinds().status());
  std::cout << "Slurmctld(primary) at " << call.client.options().addresses[0] << " is UP\n";
  return absl::OkStatus();
}

absl::Status ForEachJob(const Call& call, absl::FunctionRef<absl::Status(const JobChoice&)> act) {
  if (call.rest.empty()) return Invalid("No job identification provided");
  return ForEachNamed(SplitIds(call.rest), [&](const std::string& id) {
    ASSIGN_OR_RETURN(const JobChoice choice, FindJob(call.client, id.substr(id.find('=') + 1)));
    return act(choice);
  });
}

absl::Status SendUpdate(Client& client, const JobChoice& choice, v1::UpdateAppRequest update) {
  if (!choice.indexes.empty())
    return Invalid("an array can be held or changed only as a whole, as job ", choice.app.id());
  update.set_app_id(choice.app.id());
  return client.Call<v1::UpdateAppResponse>(update).status();
}

template <bool kHeld>
absl::Status SetHeld(const Call& call) {
  v1::UpdateAppRequest update;
  update.set_held(kHeld);
  return ForEachJob(
      call, [&](const JobChoice& choice) { return SendUpdate(call.client, choice, update); });
}

absl::Status RequeueJobs(const Call& call) {
  return ForEachJob(call, [&](const JobChoice& choice) {
    if (choice.app.has_ended())
      return WrongState("job ", choice.app.id(), " has ended; `fairshare rerun ", choice.app.id(),
                        "` runs it again");
    if (AppRecord(call.client, choice.app).Request().requeue() == v1::REQUEUE_NEVER)
      return FailWith(
          absl::StrCat("Requested operation is presently disabled for job ", choice.app.id()));
    v1::RequeueAppRequest request;
    request.set_app_id(choice.app.id());
    request.mutable_indexes()->Assign(choice.indexes.begin(), choice.indexes.end());
    return call.client.Call<v1::RequeueAppResponse>(request).status();
  });
}

absl::Status RequeueHeld(const Call& call) {
  RETURN_IF_ERROR(SetHeld<true>(call));
  return RequeueJobs(call);
}

absl::Status UpdateNodes(Client& client, const Arguments& wish) {
  const std::string state = absl::AsciiStrToLower(wish.get("state"));
  const bool resumes = state == "resume" || state == "undrain" || state == "idle";
  if (!resumes && state != "drain" && state != "down")
    return Invalid("a node's State can be DRAIN, DOWN or RESUME");
  ASSIGN_OR_RETURN(const Words names, ExpandNames(wish.get("nodename", wish.get("node"))));
  return ForEachNamed(names, [&](const std::string& name) {
    v1::UndrainNodeRequest undrain;
    undrain.set_node(name);
    if (resumes) return client.Call<v1::UndrainNodeResponse>(undrain).status();
    v1::DrainNodeRequest drain;
    drain.set_node(name);
    drain.set_reason(wish.get("reason"));
    if (state == "down") drain.set_deadline_seconds(0);
    return client.Call<v1::DrainNodeResponse>(drain).status();
  });
}

absl::Status AddChange(const AppRecord& job, const std::string& key, const std::string& value,
                       v1::UpdateAppRequest& update) {
  const auto request = [&]() -> v1::Request& {
    if (!update.requests().empty()) return *update.mutable_requests(0);
    v1::Request& restated = *update.add_requests();
    restated.set_name(job.Request().name());
    restated.set_count(job.Request().count());
    return restated;
  };
  int32_t number = 0;
  const int sign = (value.starts_with('+') ? 1 : 0) - (value.starts_with('-') ? 1 : 0);
  if (const auto limit = ParseTimeLimit(value.substr(std::abs(sign)));
      key == "timelimit" && limit) {
    const double seconds =
        absl::ToDoubleSeconds(std::min(*limit, absl::Hours(24 * limits::kDurationDays)));
    request().set_time_limit_seconds(sign == 0 ? seconds
                                               : job.app().time_limit_seconds() + sign * seconds);
  } else if (const auto time = ParseMoment(value, /*ahead=*/true);
             (key == "starttime" || key == "eligibletime") && time) {
    update.set_begin(UnixSeconds(*time));
  } else if (key == "nice" && absl::SimpleAtoi(value, &number)) {
    update.set_priority(-std::max(number, -limits::kPriority));
  } else if (key == "arraytaskthrottle" && absl::SimpleAtoi(value, &number)) {
    request().set_max_parallel(number == 0 ? limits::kAllocationsPerRequest : number);
  } else if (const auto size = ParseSize(value); key == "minmemorynode" && size) {
    (*update.mutable_resources())["memory"] = *size;
  } else if (key != "jobid" && key != "job" && key != "account") {
    return Invalid("cannot set ", key, "=", value,
                   "; a job's TimeLimit, StartTime, Nice, Account, ArrayTaskThrottle and "
                   "MinMemoryNode can be changed");
  }
  return absl::OkStatus();
}

absl::Status Update(const Call& call) {
  Arguments wish;
  for (const std::string& word : call.rest) {
    std::pair<std::string, std::string> sides = absl::StrSplit(word, absl::MaxSplits('=', 1));
    // "TimeLimit+=5" is "TimeLimit=+5".
    if (absl::EqualsIgnoreCase(sides.first, "TimeLimit+") ||
        absl::EqualsIgnoreCase(sides.first, "TimeLimit-")) {
      sides.second.insert(0, 1, sides.first.back());
      sides.first.pop_back();
    }
    // In "job 7" the value is a word of its own.
    if (const auto bare = wish.given.find("job"); bare != wish.given.end() && bare->second.empty())
      bare->second = word;
    else
      wish.given[absl::AsciiStrToLower(sides.first)] = sides.second;
  }
  if (wish.has("nodename") || wish.has("node")) return UpdateNodes(call.client, wish);
  return ForEachJob(
      {call.client, SplitIds({wish.get("jobid", wish.get("job"))})}, [&](const JobChoice& choice) {
        v1::UpdateAppRequest update;
        for (const auto& [key, value] : wish.given)
          RETURN_IF_ERROR(AddChange({call.client, choice.app}, key, value, update));
        RETURN_IF_ERROR(SendUpdate(call.client, choice, update));
        if (!wish.has("account")) return absl::OkStatus();
        v1::MoveAppRequest move;
        move.set_app_id(choice.app.id());
        ASSIGN_OR_RETURN(*move.mutable_queue(), QueueOf(call.client, wish.get("account")));
        return call.client.Call<v1::MoveAppResponse>(move).status();
      });
}

// These need no daemon.
absl::Status ShowHosts(const std::string& what, const Words& rest) {
  const std::string list = rest.empty() ? Variable("SLURM_JOB_NODELIST") : absl::StrJoin(rest, ",");
  if (list.empty()) return Invalid("host list is empty");
  ASSIGN_OR_RETURN(Words names, ExpandNames(list));
  if (what == "hostlistsorted")
    std::ranges::sort(names, [](const std::string& a, const std::string& b) {
      return strverscmp(a.c_str(), b.c_str()) < 0;
    });
  for (const std::string& line : what.starts_with("hostlist") ? Words{CompressNames(names)} : names)
    std::cout << Printable(line) << '\n';
  return absl::OkStatus();
}

constexpr auto kVerbs = std::to_array<std::pair<absl::string_view, absl::Status (*)(const Call&)>>(
    {{"show jobs", ShowJobs},
     {"show jobid", ShowJobs},
     {"show nodes", ShowNodes},
     {"show partitions", ShowPartitions},
     {"show config", ShowConfig},
     {"ping", Ping},
     {"hold", SetHeld<true>},
     {"uhold", SetHeld<true>},
     {"release", SetHeld<false>},
     {"requeue", RequeueJobs},
     {"requeuehold", RequeueHeld},
     {"update", Update}});

}  // namespace

absl::Status Scontrol(const Words& words) {
  ASSIGN_OR_RETURN(const Arguments arguments,
                   ParseArguments(words, {"a,all", "M,clusters=", "d,details", "local",
                                          "o,oneliner", "Q,quiet", "v,verbose"}));
  Words rest = arguments.rest;
  std::string verb;
  for (; !rest.empty() && (verb.empty() || verb == "show "); rest.erase(rest.begin())) {
    const size_t sign = rest[0].find('=');
    verb += absl::AsciiStrToLower(rest[0].substr(0, sign));
    if (sign != std::string::npos) rest.insert(rest.begin() + 1, rest[0].substr(sign + 1));
    if (verb == "show") verb += " ";
  }
  if (verb.starts_with("show host")) return ShowHosts(verb.substr(verb.find(' ') + 1), rest);
  const auto* const known = std::ranges::find_if(
      kVerbs, [&](const auto& each) { return absl::StartsWith(each.first, verb); });
  if (known == kVerbs.end() || verb.empty() || verb.ends_with(' '))
    return Invalid("this scontrol has no command \"", verb,
                   "\"; it has show job, node, partition, config, hostnames and hostlist, and "
                   "hold, release, requeue, update and ping");
  ASSIGN_OR_RETURN(Client client, Connect());
  return known->second({client, rest, arguments.has("oneliner")});
}

}  // namespace fairshare::slurm
