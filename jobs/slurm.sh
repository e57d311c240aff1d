#!/usr/bin/env bash
# Searches through as many allocations as it takes. The arguments are those of `shardwright solve`:
#   sbatch --nodes=4 jobs/slurm.sh model.onnx --mesh data=32,model=8 -o plan.json \
#     --checkpoint search.h5 --time-limit 36000
#SBATCH --job-name=shardwright
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

program=${SHARDWRIGHT:-shardwright}
# For the round that is under way, and a save.
margin_seconds=${SHARDWRIGHT_MARGIN_SECONDS:-300}

# Not every site sends the signal, so the search gets a deadline of its own.
deadline=()
end=$(SLURM_TIME_FORMAT=%s squeue --noheader --jobs "$SLURM_JOB_ID" --format %e)
if [[ $end =~ ^[0-9]+$ && " $* " != *\ --stop-after[\ =]* ]]; then
  seconds=$((end - $(date +%s) - margin_seconds))
  deadline=(--stop-after $((seconds > 0 ? seconds : 0)))
fi

# SLURM_MPI_TYPE says how srun starts MPI. Unless it is given, take the best that the site has.
for type in pmix pmi2; do
  if [[ -z ${SLURM_MPI_TYPE:-} && $(srun --mpi=list 2>&1) == *$type* ]]; then
    export SLURM_MPI_TYPE=$type
  fi
done

# On SIGTERM the search saves, and the script must outlive it. Slurm itself requeues a job that it
# has pre-empted, and one that was cancelled must not come back.
is_terminated=0
trap 'is_terminated=1' TERM

# A rank that stops with 75 must not get the others killed, or srun reports their signal instead.
# But if one crashes, the others would wait for it until the time limit.
options=(--kill-on-bad-exit=0 --wait="${SLURM_WAIT:-30}")
# Some releases of srun do not inherit this. A default of 1 would start a rank on every CPU.
if [[ -n ${SLURM_CPUS_PER_TASK:-} ]]; then options+=(--cpus-per-task="$SLURM_CPUS_PER_TASK"); fi
srun "${options[@]}" "$program" solve "$@" "${deadline[@]}"
status=$?
# This ends the script, and later starts it again from the top.
if ((status == 75 && !is_terminated)); then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
