#include "slurm/job_fields.h"

#include <array>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "api/specs.h"
#include "base/accounts.h"
#include "base/duration.h"
#include "base/limits.h"
#include "base/output_pattern.h"
#include "base/ranges.h"
#include "slurm/values.h"

namespace fairshare::slurm {

namespace {

using Text = std::string;
using absl::StrCat;

Text OrNull(const Text& text) { return text.empty() ? "(null)" : text; }
Text Partition(const Job& job) { return job.record->Label("partition", kPlainPartition); }
Text Account(const Job& job) { return AccountOf(job.app().queue()); }
Text Cpus(const Job& job) { return StrCat(job.Cpus()); }
Text Nodes(const Job& job) { return StrCat(job.NodeCount()); }
Text Tasks(const Job& job) { return job.record->Label("ntasks", Nodes(job)); }
Text Directory(const Job& job) { return job.record->Request().command().directory(); }
Text Submitted(const Job& job) { return MomentText(job.app().submitted(), ""); }
Text Eligible(const Job& job) {
  return MomentText(std::max(job.app().submitted(), job.app().begin()), "");
}
Text Priority(const Job& job) {
  return StrCat(job.app().held() ? 0 : limits::kPriority + 1 + job.app().priority());
}
Text ExitCode(const Job& job) {
  return job.signal != 0 ? StrCat("0:", job.signal) : StrCat(job.exit_code, ":0");
}
Text Whole(double number) { return StrCat(static_cast<int64_t>(number)); }
Text OfJobOnly(const Job& job, const Text& text) { return job.is_batch_step ? "" : text; }

Text UserId(const Text& name) {
  const std::optional<UnixAccount> account = FindAccount(name);
  return account ? StrCat(account->user) : name;
}

Text GroupId(const Job& job) {
  const std::optional<UnixAccount> account = FindAccount(job.app().user());
  return account ? StrCat(account->group) : "";
}

Text Group(const Job& job) {
  return job.app().groups().empty() ? job.app().user() : job.app().groups(0);
}

Text Memory(const Job& job) {
  return job.record->Label("mem-per-cpu", SizeText(job.PerNode("memory")));
}

Text Tres(const Job& job) {
  const auto nodes = static_cast<double>(job.NodeCount());
  const double gpus = job.PerNode("gpu") * nodes;
  return StrCat("cpu=", job.Cpus(), gpus > 0 ? StrCat(",gres/gpu=", gpus) : "",
                ",mem=", SizeText(job.PerNode("memory") * nodes), ",node=", nodes);
}

Text Gres(const Job& job) {
  const Text gres = GresText(job.app().resources());
  return gres.empty() ? "N/A" : "gres:" + gres;
}

Text Dependencies(const Job& job) {
  constexpr std::array kTypes = {"afterok", "afterany", "afternotok", "after"};
  Words parts;
  if (job.app().wait_cause() != v1::WAIT_CAUSE_DEPENDENCY || !job.record->Whole().ok())
    return OrNull("");
  for (const v1::Dependency& on : job.record->Whole()->after())
    parts.push_back(StrCat(on.by_index() ? "aftercorr" : kTypes.at(on.condition()), ":",
                           on.app_id(), on.has_index() ? StrCat("_", on.index()) : "",
                           "(unfulfilled)"));
  return absl::StrJoin(parts, ",");
}

Text FileOf(const Job& job, const Text& pattern) {
  v1::Allocation allocation;
  allocation.set_app_id(job.app().id());
  allocation.set_index(job.index.value_or(0));
  allocation.set_node(job.nodes.empty() ? "%N" : job.nodes[0]);
  return pattern.empty() ? ""
                         : std::filesystem::path(Directory(job)) /
                               ExpandPattern(pattern, PatternValuesOf(allocation, job.app().name(),
                                                                      job.app().user()));
}

Text Output(const Job& job) { return FileOf(job, job.record->Request().command().output()); }

Text ErrorOutput(const Job& job) {
  const Text& own = job.record->Request().command().error();
  return own.empty() ? Output(job) : FileOf(job, own);
}

Text Start(const Job& job, const Text& otherwise) {
  return MomentText(job.waits() && job.app().has_begin() ? job.app().begin() : job.start,
                    otherwise);
}

Text ExpectedEnd(const Job& job, const Text& otherwise) {
  const std::optional<double> limit = job.TimeLimit();
  return MomentText(!job.end && job.start && limit ? *job.start + *limit : job.end, otherwise);
}

Text TimeLeft(const Job& job) {
  const std::optional<double> limit = job.TimeLimit();
  return SpanText(limit ? std::optional(*limit - std::floor(job.Elapsed())) : limit, false);
}

Text AccountedState(const Job& job) {
  absl::string_view who = job.app().reason();
  if (job.state.code != "CA" || job.is_batch_step ||
      !absl::ConsumePrefix(&who, "it was cancelled by "))
    return Text(job.state.name);
  return "CANCELLED by " + UserId(Text(who));
}

const v1::Use& UseOf(const Job& job) { return job.use ? *job.use : job.record->Use(); }

Text PeakMemory(const Job& job) {
  return job.is_batch_step && UseOf(job).has_peak_memory()
             ? Whole(UseOf(job).peak_memory() / 1024) + "K"
             : "";
}

// Nothing is recorded for these, so they are blank. Each has the width of its column.
Fields<Job> WithUnrecorded(Fields<Job> fields) {
  constexpr absl::string_view kUnrecorded =
      "MaxVMSize%10 AveVMSize%10 MaxDiskRead%12 MaxDiskWrite%12 AdminComment%15 AssocID%7 "
      "AveCPUFreq%10 AveDiskRead%14 AveDiskWrite%14 AvePages%10 BlockID%16 ConsumedEnergy%14 "
      "ConsumedEnergyRaw%17 Container%19 DBIndex%-10 Flags%19 Layout%9 MaxDiskReadNode%15 "
      "MaxDiskReadTask%15 MaxDiskWriteNode%16 MaxDiskWriteTask%16 MaxPages%8 MaxPagesNode%12 "
      "MaxPagesTask%14 MaxRSSNode%10 MaxRSSTask%10 MaxVMSizeNode%14 MaxVMSizeTask%14 McsLabel%12 "
      "MinCPU%10 MinCPUNode%10 MinCPUTask%10 QOSRAW%6 ReqCPUFreq%10 ReqCPUFreqGov%13 "
      "ReqCPUFreqMax%13 ReqCPUFreqMin%13 ReservationId%8 ResvCPU%10 ResvCPURAW%10 SubmitLine%20 "
      "SystemComment%15 SystemCPU%10 UserCPU%10 WCKeyID%10 TRESUsageInAve%14 TRESUsageInMax%14 "
      "TRESUsageInMaxNode%18 TRESUsageInMaxTask%18 TRESUsageInMin%14 TRESUsageInMinNode%18 "
      "TRESUsageInMinTask%18 TRESUsageInTot%14 TRESUsageOutAve%15 TRESUsageOutMax%15 "
      "TRESUsageOutMaxNode%19 TRESUsageOutMaxTask%19 TRESUsageOutMin%15 TRESUsageOutMinNode%19 "
      "TRESUsageOutMinTask%19 TRESUsageOutTot%15";
  for (const absl::string_view field : absl::StrSplit(kUnrecorded, ' ')) {
    const std::pair<absl::string_view, std::string> parts = absl::StrSplit(field, '%');
    fields.push_back({{0, parts.first, "", std::stoi(parts.second)},
                      [](const Job& /*any*/) -> Text { return ""; }});
  }
  return fields;
}

}  // namespace

const Fields<Job>& QueueFields() {
  static const Fields<Job> kFields = {
      {{'i', "JobArrayID", "JOBID"}, [](const Job& job) -> Text { return job.Id(); }},
      {{'A', "JobID", "JOBID"}, [](const Job& job) -> Text { return job.RawId(); }},
      {{'F', "ArrayJobID", "ARRAY_JOB_ID"},
       [](const Job& job) -> Text { return StrCat(job.app().id()); }},
      {{'K', "ArrayTaskID", "ARRAY_TASK_ID"},
       [](const Job& job) -> Text { return job.record->is_array() ? job.IndexText() : "N/A"; }},
      {{'j', "Name", "NAME"}, [](const Job& job) -> Text { return job.app().name(); }},
      {{'u', "UserName", "USER"}, [](const Job& job) -> Text { return job.app().user(); }},
      {{'U', "UserID", "UID"}, [](const Job& job) -> Text { return UserId(job.app().user()); }},
      {{'g', "GroupName", "GROUP"}, Group},
      {{'G', "GroupID", "GROUP"}, GroupId},
      {{'a', "Account", "ACCOUNT"}, Account},
      {{'P', "Partition", "PARTITION"}, Partition},
      {{'T', "State", "STATE"},
       [](const Job& job) -> Text {
         return Text(job.is_completing ? "COMPLETING" : job.state.name);
       }},
      {{'t', "StateCompact", "ST"},
       [](const Job& job) -> Text { return Text(job.is_completing ? "CG" : job.state.code); }},
      {{'r', "Reason", "REASON"}, [](const Job& job) -> Text { return job.Reason(); }},
      {{'R', "ReasonList", "NODELIST(REASON)"},
       [](const Job& job) -> Text {
         return job.Reason() == "None" ? CompressNames(job.nodes) : "(" + job.Reason() + ")";
       }},
      {{'N', "NodeList", "NODELIST"},
       [](const Job& job) -> Text { return CompressNames(job.nodes); }},
      {{'B', "BatchHost", "EXEC_HOST"},
       [](const Job& job) -> Text { return job.nodes.empty() ? "n/a" : job.nodes[0]; }},
      {{'D', "NumNodes", "NODES"}, Nodes},
      {{'C', "NumCPUs", "CPUS"}, Cpus},
      {{'c', "MinCPUs", "MIN_CPUS"},
       [](const Job& job) -> Text { return Whole(std::ceil(job.PerNode("cpu"))); }},
      {{'m', "MinMemory", "MIN_MEMORY"}, Memory},
      {{'d', "MinTmpDisk", "MIN_TMP_DISK"},
       [](const Job& job) -> Text { return SizeText(job.PerNode("disk")); }},
      {{'b', "tres-per-node|gres", "TRES_PER_NODE"}, Gres},
      {{'f', "Feature", "FEATURES"},
       [](const Job& job) -> Text { return OrNull(job.record->Label("constraint")); }},
      {{'k', "Comment", "COMMENT"},
       [](const Job& job) -> Text { return OrNull(job.record->Label("comment")); }},
      {{'w', "WCKey", "WCKEY"},
       [](const Job& job) -> Text { return OrNull(job.record->Label("wckey")); }},
      {{'n', "ReqNodes", "REQ_NODES"},
       [](const Job& job) -> Text { return job.record->Label("nodelist"); }},
      {{'x', "ExcNodes", "EXC_NODES"},
       [](const Job& job) -> Text { return job.record->Label("exclude"); }},
      {{'v', "Reservation", "RESERVATION"},
       [](const Job& job) -> Text { return OrNull(job.record->Label("reservation")); }},
      {{'E', "Dependency", "DEPENDENCY"}, Dependencies},
      {{'M', "TimeUsed", "TIME"},
       [](const Job& job) -> Text { return SpanText(job.Elapsed(), false); }},
      {{'l', "TimeLimit", "TIME_LIMIT"},
       [](const Job& job) -> Text { return SpanText(job.TimeLimit(), false); }},
      {{'L', "TimeLeft", "TIME_LEFT"}, TimeLeft},
      {{'V', "SubmitTime", "SUBMIT_TIME"}, Submitted},
      {{'S', "StartTime", "START_TIME"}, [](const Job& job) -> Text { return Start(job, "N/A"); }},
      {{'e', "EndTime", "END_TIME"},
       [](const Job& job) -> Text { return ExpectedEnd(job, "N/A"); }},
      {{'Q', "PriorityLong", "PRIORITY"}, Priority},
      {{'p', "Priority", "PRIORITY"},
       [](const Job& job) -> Text {
         return absl::StrFormat("%.14f", std::stod(Priority(job)) / 0x1p32);
       }},
      {{'y', "Nice", "NICE"}, [](const Job& job) -> Text { return StrCat(-job.app().priority()); }},
      {{'q', "QOS", "QOS"}, [](const Job& /*any*/) -> Text { return "normal"; }},
      {{'Y', "SchedNodes", "SCHEDNODES"}, [](const Job& /*any*/) -> Text { return "(null)"; }},
      {{'W', "Licenses", "LICENSES"}, [](const Job& /*any*/) -> Text { return "(null)"; }},
      {{'Z', "WorkDir", "WORK_DIR"}, [](const Job& job) -> Text { return OrNull(Directory(job)); }},
      {{'o', "Command", "COMMAND"},
       [](const Job& job) -> Text {
         return OrNull(absl::StrJoin(job.record->Request().command().arguments(), " "));
       }},
      {{0, "StdOut", "STDOUT"}, Output},
      {{0, "StdErr", "STDERR"}, ErrorOutput},
      {{0, "NumTasks", "TASKS"}, Tasks},
      {{0, "cpus-per-task", "CPUS_PER_TASK"},
       [](const Job& job) -> Text { return job.record->Label("cpus-per-task", "1"); }},
      {{0, "tres-alloc|tres", "TRES_ALLOC"}, Tres},
      {{0, "EligibleTime", "ELIGIBLE_TIME"}, Eligible},
      {{0, "PendingTime", "PENDING_TIME"},
       [](const Job& job) -> Text {
         return Whole(job.start.value_or(UnixSeconds(absl::Now())) - job.app().submitted());
       }},
      {{0, "exit_code", "EXIT_CODE"}, ExitCode},
      {{0, "Requeue", "REQUEUE"},
       [](const Job& job) -> Text {
         return job.record->Request().requeue() == v1::REQUEUE_NEVER ? "0" : "1";
       }},
      {{0, "RestartCnt", "RESTART_COUNT"},
       [](const Job& job) -> Text { return StrCat(job.record->Restarts(job.index)); }},
      {{0, "Cluster", "CLUSTER"}, [](const Job& /*any*/) -> Text { return kClusterName; }},
      {{0, "RunTime", "TIME"},
       [](const Job& job) -> Text { return SpanText(job.Elapsed(), true); }},
      {{0, "WholeTimeLimit", "TIME_LIMIT"},
       [](const Job& job) -> Text { return SpanText(job.TimeLimit(), true); }},
      {{0, "Why", "WHY"}, [](const Job& job) -> Text { return OrNull(job.app().reason()); }},
  };
  return kFields;
}

const Fields<Job>& AccountingFields() {
  static const Fields<Job> kFields = WithUnrecorded({
      {{0, "JobID", "", -12}, [](const Job& job) -> Text { return job.Id(); }},
      {{0, "JobIDRaw", "", -12}, [](const Job& job) -> Text { return job.RawId(); }},
      {{0, "JobName", "", 10},
       [](const Job& job) -> Text { return job.is_batch_step ? "batch" : job.app().name(); }},
      {{0, "User", "", 9}, [](const Job& job) -> Text { return OfJobOnly(job, job.app().user()); }},
      {{0, "UID", "", 6},
       [](const Job& job) -> Text { return OfJobOnly(job, UserId(job.app().user())); }},
      {{0, "GID", "", 6}, [](const Job& job) -> Text { return OfJobOnly(job, GroupId(job)); }},
      {{0, "Group", "", 9}, [](const Job& job) -> Text { return OfJobOnly(job, Group(job)); }},
      {{0, "Account", "", 10}, Account},
      {{0, "Partition", "", 10},
       [](const Job& job) -> Text { return OfJobOnly(job, Partition(job)); }},
      {{0, "Cluster", "", 10}, [](const Job& /*any*/) -> Text { return kClusterName; }},
      {{0, "QOS", "", 10}, [](const Job& job) -> Text { return OfJobOnly(job, "normal"); }},
      {{0, "State", "", 10}, AccountedState},
      {{0, "Reason", "", 22},
       [](const Job& job) -> Text { return OfJobOnly(job, job.waits() ? job.Reason() : "None"); }},
      {{0, "ExitCode", "", 8}, ExitCode},
      {{0, "DerivedExitCode", "", 15},
       [](const Job& job) -> Text { return OfJobOnly(job, "0:0"); }},
      {{0, "NodeList", "", 15},
       [](const Job& job) -> Text {
         return job.nodes.empty() ? "None assigned" : CompressNames(job.nodes);
       }},
      {{0, "NNodes", "", 8}, Nodes},
      {{0, "AllocNodes", "", 10},
       [](const Job& job) -> Text { return job.start ? Nodes(job) : "0"; }},
      {{0, "ReqNodes", "", 8}, Nodes},
      {{0, "NCPUS", "", 10}, Cpus},
      {{0, "AllocCPUS", "", 10}, Cpus},
      {{0, "ReqCPUS", "", 8}, Cpus},
      {{0, "NTasks", "", 8}, [](const Job& job) -> Text { return job.is_batch_step ? "1" : ""; }},
      {{0, "ReqMem", "", 10},
       [](const Job& job) -> Text {
         return OfJobOnly(job,
                          SizeText(job.PerNode("memory") * static_cast<double>(job.NodeCount())));
       }},
      {{0, "AllocTRES", "", 10}, [](const Job& job) -> Text { return job.start ? Tres(job) : ""; }},
      {{0, "ReqTRES", "", 10}, [](const Job& job) -> Text { return OfJobOnly(job, Tres(job)); }},
      {{0, "Submit", "", 19}, Submitted},
      {{0, "Eligible", "", 19}, Eligible},
      {{0, "Start", "", 19},
       [](const Job& job) -> Text { return MomentText(job.start, job.end ? "None" : "Unknown"); }},
      {{0, "End", "", 19}, [](const Job& job) -> Text { return MomentText(job.end, "Unknown"); }},
      {{0, "Elapsed", "", 10},
       [](const Job& job) -> Text { return SpanText(job.Elapsed(), true); }},
      {{0, "ElapsedRaw", "", 10}, [](const Job& job) -> Text { return Whole(job.Elapsed()); }},
      {{0, "Timelimit", "", 10},
       [](const Job& job) -> Text { return OfJobOnly(job, SpanText(job.TimeLimit(), true)); }},
      {{0, "TimelimitRaw", "", 12},
       [](const Job& job) -> Text {
         return OfJobOnly(
             job, job.TimeLimit() ? Whole(job.app().time_limit_seconds() / 60) : "UNLIMITED");
       }},
      {{0, "Reserved|Planned", "", 10},
       [](const Job& job) -> Text {
         return OfJobOnly(
             job,
             SpanText(job.start.value_or(UnixSeconds(absl::Now())) - job.app().submitted(), true));
       }},
      {{0, "CPUTime", "", 10},
       [](const Job& job) -> Text {
         return SpanText(std::floor(job.Elapsed()) * static_cast<double>(job.Cpus()), true);
       }},
      {{0, "CPUTimeRAW", "", 10},
       [](const Job& job) -> Text {
         return StrCat(static_cast<int64_t>(job.Elapsed()) * job.Cpus());
       }},
      {{0, "TotalCPU", "", 10},
       [](const Job& job) -> Text { return SpanText(UseOf(job).cpu_seconds(), true); }},
      {{0, "AveCPU", "", 10},
       [](const Job& job) -> Text {
         return job.is_batch_step ? SpanText(UseOf(job).cpu_seconds(), true) : "";
       }},
      {{0, "MaxRSS", "", 10}, PeakMemory},
      {{0, "AveRSS", "", 10}, PeakMemory},
      {{0, "Priority", "", 10},
       [](const Job& job) -> Text { return OfJobOnly(job, Priority(job)); }},
      {{0, "Comment", "", 14},
       [](const Job& job) -> Text { return OfJobOnly(job, job.record->Label("comment")); }},
      {{0, "WCKey", "", 10},
       [](const Job& job) -> Text { return OfJobOnly(job, job.record->Label("wckey")); }},
      {{0, "Constraints", "", 19},
       [](const Job& job) -> Text { return OfJobOnly(job, job.record->Label("constraint")); }},
      {{0, "WorkDir", "", 20},
       [](const Job& job) -> Text { return OfJobOnly(job, Directory(job)); }},
      {{0, "Reservation", "", 20},
       [](const Job& job) -> Text { return OfJobOnly(job, job.record->Label("reservation")); }},
      {{0, "Suspended", "", 10}, [](const Job& /*any*/) -> Text { return SpanText(0, true); }},
  });
  return kFields;
}

}  // namespace fairshare::slurm
