#!/usr/bin/env bash
# Runs a search over TCP on four hosts, which are network namespaces with their own names and
# temporary folders: as it is, over slow links, and with a host killed and one cut off. Each must
# end with the plan of a single rank. It needs root, iproute2 and Open MPI.
#   tests/jobs/hosts_test.sh PROGRAM
set -euo pipefail
# shellcheck source=tests/jobs/hosts.sh
source "$(dirname "$0")/hosts.sh"
root=$(realpath "$(dirname "$0")/../..")
program=$(realpath "$1")

make_hosts 4
# TCP gives up on unanswered data within seconds, and not within a quarter of an hour.
for host in "${hosts[@]}"; do "$on_host" "$host" 'echo 5 >/proc/sys/net/ipv4/tcp_retries2'; done

problem=("$root/examples/llama-3-8b.json" --mesh 'data=8,model=4' --dim 'batch=32,sequence=4096'
  --memory 30GiB --gap 0 --threads 1)
# With these keepalives Open MPI notices a silent host within seconds, and not within minutes.
export OMPI_MCA_oob_tcp_keepalive_time=3 OMPI_MCA_oob_tcp_keepalive_intvl=1 \
  OMPI_MCA_oob_tcp_keepalive_probes=5

# solve_on_hosts NAME OPTION...
solve_on_hosts() {
  timeout 120 "$on_host" host1 mpirun --host host1,host2,host3,host4 --bind-to none \
    "$program" solve "${problem[@]@Q}" -o "$1.json" "${@:2}" >>"$1.log" 2>&1
}

# expect_plan_of_one_rank NAME ROUNDS
expect_plan_of_one_rank() {
  grep -q 'on 4 ranks' "$1.log"
  "$program" solve "${problem[@]}" --rounds "$2" -o straight.json >straight.log 2>&1
  diff <(grep -v '^ "run"' straight.json) <(grep -v '^ "run"' "$1.json")
  echo "$1: the plan of one rank, after $2 rounds"
}

saved_rounds() { "$program" inspect "$1" 2>/dev/null | sed -nE 's/^Progress .* round ([0-9]+) .*/\1/p'; }

# survive NAME COMMAND...: the command harms a running job, which must end and then resume.
survive() {
  local name=$1 saving=(--checkpoint "$1.h5" --checkpoint-every 0) status=0 rounds
  solve_on_hosts "$name" "${saving[@]}" --rounds 1000000 &
  until [[ -n $(saved_rounds "$name.h5") ]]; do
    kill -0 $!
    sleep 0.2
  done
  "${@:2}"
  wait $! || status=$?
  ((status != 0 && status != 124)) # The latter is that of a timeout.
  reconnect_host host3
  rounds=$(($(saved_rounds "$name.h5") + 5))
  solve_on_hosts "$name" "${saving[@]}" --rounds "$rounds"
  grep -q '^Resumed after round' "$name.log"
  expect_plan_of_one_rank "$name" "$rounds"
}

solve_on_hosts plain --rounds 10
expect_plan_of_one_rank plain 10

survive killed kill_host host3
survive cut-off ip link set host3 down

for host in "${hosts[@]}"; do tc qdisc add dev "$host" root tbf rate 10mbit burst 32k latency 1s; done
solve_on_hosts slow --rounds 10
expect_plan_of_one_rank slow 10
