#!/usr/bin/env bash
# Starts a one-node Slurm, and runs jobs/slurm.sh on it through two requeues to a finished plan: one
# on the job's own deadline and one on a signal. Then it cancels a job, and starts one wrongly. It
# needs root, munge and slurm-wlm.
#   tests/jobs/slurm_test.sh PROGRAM
set -euo pipefail
# The daemons and ranks listen on all addresses, so they get a network of their own.
if [[ -z ${IS_IN_OWN_NETWORK:-} ]]; then IS_IN_OWN_NETWORK=1 exec unshare --net "$0" "$@"; fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Without a second address, Slurm's getaddrinfo fails.

root=$(realpath "$(dirname "$0")/../..")
SHARDWRIGHT=$(realpath "$1")
folder=$(mktemp -d)
export SHARDWRIGHT SLURM_CONF=$folder/slurm.conf
daemons=()
clean_up() {
  local status=$?
  ((status == 0)) || tail -n 30 "$folder"/*.log >&2
  scancel --user root || true
  kill "${daemons[@]}"
  wait
  rm -rf "$folder"
}
trap clean_up EXIT
cd "$folder"

host=$(hostname --short)
mkdir state spool
echo 'CgroupPlugin=cgroup/v1' >cgroup.conf
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
AuthInfo=socket=$folder/munge.socket,cred_expire=10
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
NodeName=$host NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
END

# await WHAT COMMAND...
await() {
  for _ in {1..1500}; do
    if "${@:2}" 2>/dev/null; then return; fi
    sleep 0.2
  done
  echo "Gave up waiting for $1." >&2
  return 1
}
is_idle() { [[ $(sinfo --noheader --format %t) == idle ]]; }
is_gone() { [[ -z $(squeue --noheader) ]]; }
has_logged() { (($(grep -c "$1" job.log) >= $2)); }
is_searching_again() { sed '1,/^Saved round/d' job.log | grep -q ' s  round '; }

mungekey --create --keyfile munge.key
munged --foreground --force --key-file munge.key --socket munge.socket --pid-file munge.pid \
  --seed-file munge.seed 2>munged.log &
daemons+=($!)
await munged test -S munge.socket
slurmctld -D >slurmctld.log 2>&1 &
daemons+=($!)
slurmd -D >slurmd.log 2>&1 &
daemons+=($!)
await 'the node' is_idle

problem=("$root/examples/llama-3-8b.json" --mesh 'data=8,context=2,model=4' --dim batch=32
  --dim sequence=4096 --memory 14GiB --gap 0 --rounds 300)
"$SHARDWRIGHT" solve "${problem[@]}" -o straight.json >straight.log 2>&1

# The margin leaves the first run no time. The limit is raised for the later ones.
job=$(SHARDWRIGHT_MARGIN_SECONDS=1200 sbatch --parsable --ntasks 2 --time 20 --output job.log \
  "$root/jobs/slurm.sh" "${problem[@]}" -o plan.json --checkpoint search.h5)
await 'the first save' has_logged '^Saved round' 1
scontrol update "JobId=$job" TimeLimit=60
await 'the second run' is_searching_again
scancel --signal USR1 "$job"
await 'the second save' has_logged '^Saved round' 2
await 'the end of the job' is_gone

scontrol show job "$job" | grep -q 'JobState=COMPLETED'
scontrol show job "$job" | grep -q 'Restarts=2'
diff <(grep -v '^ "run"' straight.json) <(grep -v '^ "run"' plan.json)
grep -E '^(Saved|Resumed)' job.log
echo "The job was requeued twice, and ended with the plan of an uninterrupted run."

# scancel sends SIGTERM, as pre-emption does.
rm job.log search.h5*
job=$(sbatch --parsable --ntasks 2 --time 60 --output job.log "$root/jobs/slurm.sh" \
  "${problem[@]}" -o plan.json --checkpoint search.h5)
await 'a round' has_logged ' s  round ' 1
scancel "$job"
await 'the end of the job' is_gone
has_logged '^Saved round' 1
scontrol show job "$job" | grep -q 'JobState=CANCELLED'
echo "A cancelled job saved, and did not come back."

if srun --mpi=none --ntasks 2 "$SHARDWRIGHT" solve "${problem[@]}" >lone.log 2>&1; then exit 1; fi
grep -q '2 lone copies' lone.log
echo "Copies that were started without MPI said so."
