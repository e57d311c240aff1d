# shellcheck shell=bash
# Hosts for a test, which sources this first. They are network namespaces on one switch, each with
# its own name, $TMPDIR and /dev/shm. It needs root and iproute2.

# The test starts again in namespaces of its own, so the hosts and their names vanish with it.
if [[ -z ${IS_IN_OWN_NETWORK:-} ]]; then
  IS_IN_OWN_NETWORK=1 exec unshare --net --mount "$0" "$@"
fi

on_host=$(realpath "$(dirname "${BASH_SOURCE[0]}")/on_host.sh")
hosts=()

kill_host() {
  while [[ -n $(ip netns pids "$1") ]]; do
    ip netns pids "$1" | xargs --no-run-if-empty kill -KILL 2>/dev/null || true
    sleep 0.1
  done
}

# Returns when the host can reach the first one again, and what ran on it has ended by itself. A
# daemon of Open MPI that starts sooner may die, and then mpirun waits for it for ever.
reconnect_host() {
  local tenths
  ip link set "$1" up
  for ((tenths = 0; tenths < 600; tenths++)); do
    # Nothing listens on this port, so a refusal is the first host's answer.
    if [[ -z $(ip netns pids "$1") &&
      $(LC_ALL=C ip netns exec "$1" bash -c ': </dev/tcp/host1/1' 2>&1) == *refused* ]]; then
      return
    fi
    sleep 0.1
  done
  echo "$1 has not recovered" >&2
  return 1
}

remove_hosts() {
  local status=$? host
  ((status == 0)) || tail -n 30 "$HOSTS_FOLDER"/*.log >&2 || true
  for host in "${hosts[@]}"; do kill_host "$host"; done
  rm -rf "$HOSTS_FOLDER"
}

# make_hosts COUNT: makes host1 and so on, and enters a new folder that they share. The folder and
# all that runs on the hosts are removed at exit. If the test fails, its *.log there are shown first.
make_hosts() {
  local number host
  HOSTS_FOLDER=$(mktemp -d)
  trap remove_hosts EXIT
  cd "$HOSTS_FOLDER" || exit
  # As on real hosts, the path is the same on each, and the content is not.
  export HOSTS_FOLDER TMPDIR=$HOSTS_FOLDER/tmp
  mkdir "$TMPDIR"

  mkdir -p /run/netns
  mount -t tmpfs tmpfs /run/netns
  ip link add switch up type bridge
  ip address add 10.0.0.254/24 dev switch # The test's own.
  echo '127.0.0.1 localhost' >names
  for ((number = 1; number <= $1; number++)); do
    host=host$number
    echo "10.0.0.$number $host" >>names
    mkdir -p "$host"/{tmp,shm}
    ip netns add "$host"
    hosts+=("$host")
    ip link add "$host" master switch up type veth peer name eth0 netns "$host"
    ip -netns "$host" address add "10.0.0.$number/24" dev eth0
    ip -netns "$host" link set eth0 up
    ip -netns "$host" link set lo up
  done
  mount --bind names /etc/hosts

  export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_plm_rsh_agent=$on_host \
    OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_btl=tcp,self OMPI_MCA_mpi_yield_when_idle=1
}
