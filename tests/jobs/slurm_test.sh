#!/usr/bin/env bash
# Starts a Slurm of two nodes, which are hosts of hosts.sh, and runs jobs/slurm.sh on both through
# two requeues to a finished plan: one on the job's own deadline and one on a signal. Then it
# cancels a job, kills a rank of another, and starts one wrongly. It needs root, iproute2, munge
# and slurm-wlm.
#   tests/jobs/slurm_test.sh PROGRAM
set -euo pipefail
# shellcheck source=tests/jobs/hosts.sh
source "$(dirname "$0")/hosts.sh"
root=$(realpath "$(dirname "$0")/../..")
program=$(realpath "$1")

make_hosts 2
export SHARDWRIGHT=$PWD/rank.sh SLURM_CONF=$PWD/slurm.conf
mkdir state
echo 'CgroupPlugin=cgroup/v1' >cgroup.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=host1
AuthInfo=socket=$TMPDIR/munge.socket,cred_expire=10
KillOnBadExit=1
ProctrackType=proctrack/linuxproc
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation=$PWD/state
TmpFS=$TMPDIR
SlurmdSpoolDir=$TMPDIR/spool
SlurmctldPidFile=$TMPDIR/slurmctld.pid
SlurmdPidFile=$TMPDIR/slurmd.pid
NodeName=host[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
END

# Each rank notes where it runs. In a run that has no time, the second ends late, which under
# KillOnBadExit would cost it its exit status.
ln -s "$program" shardwright
cat >rank.sh <<'END'
#!/usr/bin/env bash
echo "run ${SLURM_RESTART_COUNT:-0}: rank $SLURM_PROCID on $(hostname)" >>"$TMPDIR/ranks"
echo $$ >"$TMPDIR/pid"
[[ $SLURM_PROCID == 1 && $* == *'--stop-after 0' ]] || exec ./shardwright "$@"
trap 'sleep 2' EXIT
./shardwright "$@"
END
chmod +x rank.sh

# await WHAT COMMAND...: for five minutes, or until the job has ended.
await() {
  local is_last_try=0
  for _ in {1..1500}; do
    if "${@:2}" 2>/dev/null; then return; fi
    if ((is_last_try)); then break; fi
    if [[ -v job ]] && is_gone; then is_last_try=1; fi
    sleep 0.2
  done
  echo "Gave up waiting for $1." >&2
  return 1
}
is_idle() { [[ $(sinfo --noheader --format '%D %t') == '2 idle' ]]; }
is_gone() { [[ -z $(squeue --noheader) ]]; }
has_logged() { (($(grep -c "$1" job.log) >= $2)); }
is_past_first_round() { grep -qE ' s  round ([2-9]|1[0-9])' job.log; }
job_has() { [[ $(scontrol show job "$job") == *" $1 "* ]]; }

# start_daemon HOST COMMAND...
start_daemon() {
  "$on_host" "$@" >"$2-$1.log" 2>&1 &
  disown # It is killed with its host, which the shell need not report.
}

mungekey --create --keyfile munge.key
for host in "${hosts[@]}"; do
  start_daemon "$host" munged --foreground --force --key-file munge.key \
    --socket tmp/munge.socket --pid-file tmp/munge.pid --seed-file tmp/munge.seed
  await munged test -S "$host/tmp/munge.socket"
  mkdir "$host/tmp/spool"
done
ln -s "$PWD/host1/tmp/munge.socket" "$TMPDIR" # For the commands of this script.
start_daemon host1 slurmctld -D
for host in "${hosts[@]}"; do start_daemon "$host" slurmd -D; done
await 'the nodes' is_idle

problem=("$root/examples/llama-3-8b.json" --mesh 'data=8,context=2,model=4' --dim batch=32
  --dim sequence=4096 --memory 14GiB --gap 0 --threads 1)
"$program" solve "${problem[@]}" --rounds 100 -o straight.json >straight.log 2>&1

# submit ROUNDS SBATCH_OPTION...
submit() {
  rm -f job.log
  job=$(sbatch --parsable --nodes 2 --output job.log "${@:2}" "$root/jobs/slurm.sh" \
    "${problem[@]}" --rounds "$1" -o plan.json --checkpoint search.h5)
}

# The margin leaves the first run only one round. The limit is raised for the later ones.
SHARDWRIGHT_MARGIN_SECONDS=1200 submit 100 --exclusive --time 20
await 'the first save' has_logged '^Saved round' 1
scontrol update "JobId=$job" TimeLimit=60
await 'the second run' is_past_first_round
scancel --signal USR1 "$job"
await 'the second save' has_logged '^Saved round' 2
await 'the end of the job' is_gone

job_has JobState=COMPLETED
job_has Restarts=2
has_logged "^Resumed after round $(awk '/^Saved round/ { last = $3 } END { print last }' job.log)$" 1
diff <(grep -v '^ "run"' straight.json) <(grep -v '^ "run"' plan.json)
grep -E '^(Saved|Resumed)' job.log
echo "The job was requeued twice, and ended with the plan of one uninterrupted rank."

diff <(printf 'run %s: rank 0 on host1\n' 0 1 2) host1/tmp/ranks
diff <(printf 'run %s: rank 1 on host2\n' 0 1 2) host2/tmp/ranks
grep -qE '"nodes_searched_by_rank": \[[1-9][0-9]*, ?[1-9][0-9]*\]' plan.json
echo "Each run had one rank on each host, and the two shared the search."

# scancel sends SIGTERM, as pre-emption does.
rm search.h5*
submit 1000000 --cpus-per-task 2
await 'a round' has_logged ' s  round ' 1
scancel "$job"
await 'the end of the job' is_gone
has_logged '^Saved round' 1
job_has JobState=CANCELLED
echo "A cancelled job saved, and did not come back."

submit 1000000 --ntasks 2
await 'a round' has_logged ' s  round ' 1
kill -KILL "$(<host2/tmp/pid)"
await 'the end of the job' is_gone
job_has JobState=FAILED
echo "A job that lost a rank failed, and did not wait for its time limit."

if srun --mpi=none --kill-on-bad-exit=0 --nodes 2 "$program" solve "${problem[@]}" >lone.log 2>&1; then
  exit 1
fi
grep -q '2 lone copies' lone.log
echo "Copies that were started without MPI said so."
