#include "slurm/job_options.h"

#include <algorithm>
#include <array>
#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status.h"
#include "re2/re2.h"

namespace fairshare::slurm {

namespace {

enum Treatment : uint8_t { kTaken, kNoted, kRefused };

struct JobOption {
  absl::string_view syntax;
  absl::string_view starters;  // "b" for sbatch, "r" for srun and "a" for salloc.
  Treatment treatment;
  absl::string_view variable;  // After SBATCH_, SLURM_ or SALLOC_.
};

constexpr auto kJobOptions = std::to_array<JobOption>({
    {"A,account=", "bra", kTaken, "ACCOUNT"},
    {"a,array=", "b", kTaken, "ARRAY_INX"},
    {"b,begin=", "bra", kTaken},
    {"D,chdir|workdir=", "bra", kTaken},
    {"M,clusters|cluster=", "bra", kNoted},
    {"comment=", "bra", kTaken},
    {"C,constraint=", "bra", kTaken, "CONSTRAINT"},
    {"container|container-image=", "b", kTaken},
    {"cpus-per-gpu=", "bra", kTaken, "CPUS_PER_GPU"},
    {"c,cpus-per-task=", "bra", kTaken},
    {"d,dependency=", "bra", kTaken},
    {"m,distribution=", "bra", kTaken},
    {"e,error=", "br", kTaken, "ERROR"},
    {"x,exclude=", "bra", kTaken},
    {"exact", "r", kTaken},
    {"exclusive[=", "bra", kTaken, "EXCLUSIVE"},
    {"export=", "br", kTaken, "EXPORT"},
    {"G,gpus=", "bra", kTaken, "GPUS"},
    {"gpus-per-node=", "bra", kTaken, "GPUS_PER_NODE"},
    {"gpus-per-task=", "bra", kTaken, "GPUS_PER_TASK"},
    {"gpu-bind=", "bra", kTaken},
    {"gres=", "bra", kTaken, "GRES"},
    {"H,hold", "bra", kTaken},
    {"I,immediate[=", "ra", kTaken},
    {"i,input=", "br", kTaken, "INPUT"},
    {"J,job-name=", "bra", kTaken, "JOB_NAME"},
    {"jobid=", "r", kTaken},
    {"K,kill-on-bad-exit[=", "r", kTaken},
    {"kill-on-invalid-dep=", "b", kTaken},
    {"l,label", "r", kTaken},
    {"mem=", "bra", kTaken, "MEM_PER_NODE"},
    {"mem-per-cpu=", "bra", kTaken, "MEM_PER_CPU"},
    {"mem-per-gpu=", "bra", kTaken, "MEM_PER_GPU"},
    {"mincpus=", "bra", kTaken},
    {"mpi=", "r", kTaken},
    {"nice[=", "bra", kTaken},
    {"no-requeue", "b", kTaken, "NO_REQUEUE"},
    {"w,nodelist=", "bra", kTaken},
    {"N,nodes=", "bra", kTaken},
    {"n,ntasks=", "bra", kTaken},
    {"ntasks-per-gpu=", "bra", kTaken},
    {"ntasks-per-node|tasks-per-node=", "bra", kTaken},
    {"open-mode=", "br", kTaken, "OPEN_MODE"},
    {"o,output=", "br", kTaken, "OUTPUT"},
    {"O,overcommit", "bra", kTaken},
    {"overlap", "r", kTaken},
    {"parsable", "b", kTaken},
    {"p,partition=", "bra", kTaken, "PARTITION"},
    {"propagate[=", "br", kTaken},
    {"pty", "r", kTaken},
    {"q,qos=", "bra", kTaken, "QOS"},
    {"Q,quiet", "bra", kTaken},
    {"r,relative=", "r", kTaken},
    {"requeue", "b", kTaken, "REQUEUE"},
    {"reservation=", "bra", kTaken, "RESERVATION"},
    {"signal=", "bra", kTaken, "SIGNAL"},
    {"test-only", "br", kTaken},
    {"t,time=", "bra", kTaken, "TIMELIMIT"},
    {"tmp=", "bra", kTaken},
    {"W,wait", "b", kTaken, "WAIT"},
    {"wckey=", "bra", kTaken, "WCKEY"},
    {"wrap=", "b", kTaken},
    // What we do anyway, or what only concerns Slurm's own messages.
    {"u,unbuffered", "r", kTaken},
    {"v,verbose", "bra", kTaken},
    {"X,disable-status", "r", kTaken},
    {"E,preserve-env", "r", kTaken},
    {"quit-on-interrupt", "r", kTaken},
    {"ignore-pbs", "b", kTaken},
    {"get-user-env[=", "ba", kTaken},
    {"wait-all-nodes=", "ba", kTaken},
    {"use-min-nodes", "bra", kTaken},
    {"cpu-bind|cpu_bind=", "r", kTaken},
    {"no-bell", "a", kTaken},
    {"external-launcher", "r", kTaken},
    // These cannot change a result.
    {"acctg-freq=", "bra", kNoted},
    {"accel-bind=", "r", kNoted},
    {"bell", "a", kNoted},
    {"contiguous", "bra", kNoted},
    {"cores-per-socket=", "bra", kNoted},
    {"cpu-freq=", "bra", kNoted},
    {"delay-boot=", "bra", kNoted},
    {"B,extra-node-info=", "bra", kNoted},
    {"gpu-freq=", "bra", kNoted},
    {"gres-flags=", "bra", kNoted},
    {"hint=", "bra", kNoted},
    {"mail-type=", "bra", kNoted},
    {"mail-user=", "bra", kNoted},
    {"mem-bind|mem_bind=", "bra", kNoted},
    {"msg-timeout=", "r", kNoted},
    {"network=", "bra", kNoted},
    {"k,no-kill[=", "bra", kNoted},
    {"ntasks-per-core=", "bra", kNoted},
    {"ntasks-per-socket=", "bra", kNoted},
    {"s,oversubscribe", "bra", kNoted},
    {"prefer=", "bra", kNoted},
    {"profile=", "bra", kNoted},
    {"sockets-per-node=", "bra", kNoted},
    {"spread-job", "bra", kNoted},
    {"switches=", "bra", kNoted},
    {"threads-per-core=", "bra", kNoted},
    {"time-min=", "bra", kNoted},
    {"W,wait=", "r", kNoted},
    // These would change what runs.
    {"batch=", "b", kRefused},
    {"bb=", "bra", kRefused},
    {"bbf=", "bra", kRefused},
    {"bcast[=", "r", kRefused},
    {"S,core-spec=", "bra", kRefused},
    {"deadline=", "bra", kRefused},
    {"epilog=", "r", kRefused},
    {"export-file=", "b", kRefused},
    {"gid=", "bra", kRefused},
    {"gpus-per-socket=", "bra", kRefused},
    {"het-group=", "r", kRefused},
    {"L,licenses=", "bra", kRefused},
    {"mcs-label=", "bra", kRefused},
    {"multi-prog", "r", kRefused},
    {"no-shell", "a", kRefused},
    {"F,nodefile=", "bra", kRefused},
    {"priority=", "bra", kRefused},
    {"prolog=", "r", kRefused},
    {"reboot", "bra", kRefused},
    {"resv-ports[=", "r", kRefused},
    {"task-epilog=", "r", kRefused},
    {"task-prolog=", "r", kRefused},
    {"thread-spec=", "bra", kRefused},
    {"uid=", "bra", kRefused},
    {"x11[=", "ra", kRefused},
});

// Options of which we have only some values.
constexpr auto kKnownValues =
    std::to_array<std::pair<const char*, const char*>>({{"qos", "normal"},
                                                        {"distribution", R"((block|\*)([:,].*)?)"},
                                                        {"open-mode", "append|truncate"},
                                                        {"gpu-bind", "(verbose,)?(none|closest)"},
                                                        {"mpi", "none|pmi2|pmix(_v.)?"},
                                                        {"kill-on-invalid-dep", "yes"},
                                                        {"exclusive", "|1"}});

bool IsFor(const JobOption& option, Starter starter) {
  return absl::StrContains(option.starters, "bra"[static_cast<size_t>(starter)]);
}

void AddVariables(Starter starter, Arguments& options) {
  // Inside a job, the variables tell of that job.
  if (starter == Starter::kSrun && (options.has("jobid") || !Variable("SLURM_JOB_ID").empty()))
    return;
  const char* const prefix =
      std::array{"SBATCH_", "SLURM_", "SALLOC_"}.at(static_cast<size_t>(starter));
  for (const JobOption& option : kJobOptions) {
    const std::string value = option.variable.empty() || !IsFor(option, starter)
                                  ? ""
                                  : Variable(absl::StrCat(prefix, option.variable).c_str());
    if (!value.empty()) options.given.emplace(OptionSyntax(option.syntax).names[0], value);
  }
}

}  // namespace

absl::StatusOr<Arguments> ParseJobOptions(Starter starter, const Words& words) {
  std::vector<absl::string_view> syntaxes;
  for (const JobOption& option : kJobOptions) {
    if (IsFor(option, starter)) syntaxes.push_back(option.syntax);
  }
  return ParseArguments(words, syntaxes, /*ends_at_word=*/true);
}

absl::Status CompleteJobOptions(Starter starter, const Arguments& of_lines, Arguments& options) {
  AddVariables(starter, options);
  const bool decides_requeue = options.has("requeue") || options.has("no-requeue");
  for (const auto& line : of_lines.given) {
    if (!decides_requeue || !line.first.ends_with("requeue")) options.given.insert(line);
  }
  Words noted;
  for (const JobOption& option : kJobOptions) {
    const std::string name = OptionSyntax(option.syntax).names[0];
    if (!IsFor(option, starter) || !options.has(name)) continue;
    if (option.treatment == kRefused) return Invalid("--", name, " is not supported by fairshare");
    if (option.treatment == kNoted) noted.push_back("--" + name);
  }
  for (const auto& [name, known] : kKnownValues) {
    if (options.has(name) && !RE2::FullMatch(options.get(name), known))
      return Invalid("--", name, "=", options.get(name), " is not supported by fairshare");
  }
  if (std::ranges::count_if(std::array{"mem", "mem-per-cpu", "mem-per-gpu"},
                            [&](const char* name) { return options.has(name); }) > 1)
    return FailWith(
        absl::StrCat(program_invocation_short_name,
                     ": fatal: --mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive."));
  if (!noted.empty() && !options.has("quiet"))
    Remark(absl::StrCat("note: fairshare ignores ", absl::StrJoin(noted, ", ")));
  return absl::OkStatus();
}

absl::StatusOr<std::optional<int>> NumberOf(const Arguments& options, const std::string& name,
                                            int least) {
  constexpr int kMost = 1'000'000;
  if (!options.has(name)) return std::nullopt;
  // Of a range of nodes it is the least.
  const std::string text = name == "nodes"
                               ? options.get(name).substr(0, options.get(name).find('-'))
                               : options.get(name);
  if (int number = 0; absl::SimpleAtoi(text, &number) && number >= least && number <= kMost)
    return number;
  return Invalid("Invalid numeric value \"", options.get(name), "\" for --", name, ".");
}

}  // namespace fairshare::slurm
