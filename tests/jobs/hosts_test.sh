#!/usr/bin/env bash
# Runs a search over TCP on four hosts, which are network namespaces with their own names and
# temporary folders: as it is, over slow links, and with a host killed and one cut off. Each must
# end with the plan of a single rank. It needs root, iproute2 and Open MPI.
#   tests/jobs/hosts_test.sh PROGRAM
set -euo pipefail
# mpirun calls this script in place of ssh, with a host and a command.
if [[ $1 == host? ]]; then
  exec ip netns exec "$1" unshare --uts sh -c "hostname $1; export TMPDIR=$PWD/$1; ${*:2}"
fi
# The hosts and their names exist only in here.
if [[ -z ${IS_IN_OWN_NETWORK:-} ]]; then
  IS_IN_OWN_NETWORK=1 exec unshare --net --mount "$0" "$@"
fi

script=$(realpath "$0")
root=$(realpath "$(dirname "$0")/../..")
program=$(realpath "$1")
folder=$(mktemp -d)
hosts=(host1 host2 host3 host4)
kill_host() { ip netns pids "$1" | xargs --no-run-if-empty kill -KILL || true; }
clean_up() {
  local status=$?
  ((status == 0)) || tail -n 20 "$folder"/*.log >&2
  for host in "${hosts[@]}"; do kill_host "$host"; done
  rm -rf "$folder"
}
trap clean_up EXIT
cd "$folder"

mkdir -p /run/netns
mount -t tmpfs tmpfs /run/netns
ip link add switch up type bridge
echo '127.0.0.1 localhost' >names
for host in "${hosts[@]}"; do
  address=10.0.0.${host#host}
  echo "$address $host" >>names
  mkdir "$host"
  ip netns add "$host"
  ip link add "$host" master switch up type veth peer name eth0 netns "$host"
  ip -netns "$host" address add "$address/24" dev eth0
  ip -netns "$host" link set eth0 up
  ip -netns "$host" link set lo up
  # TCP gives up on unanswered data within seconds, and not within a quarter of an hour.
  ip netns exec "$host" sh -c 'echo 5 >/proc/sys/net/ipv4/tcp_retries2'
done
mount --bind names /etc/hosts

problem=("$root/examples/llama-3-8b.json" --mesh 'data=8,model=4' --dim 'batch=32,sequence=4096'
  --memory 30GiB --gap 0 --threads 1)
# With these keepalives Open MPI notices a silent host within seconds, and not within minutes.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm_rsh_agent=$script \
  OMPI_MCA_btl=tcp,self OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_plm_rsh_no_tree_spawn=1 \
  OMPI_MCA_oob_tcp_keepalive_time=3 OMPI_MCA_oob_tcp_keepalive_intvl=1 OMPI_MCA_oob_tcp_keepalive_probes=5

# solve_on_hosts NAME OPTION...
solve_on_hosts() {
  timeout 120 "$script" host1 mpirun --host host1,host2,host3,host4 --bind-to none \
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
  ip link set host3 up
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
