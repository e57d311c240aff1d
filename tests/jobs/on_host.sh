#!/usr/bin/env bash
# Stands in for ssh among the hosts of hosts.sh. As with ssh, a shell on the host reads the command.
#   on_host.sh HOST COMMAND...
exec ip netns exec "$1" unshare --uts --mount sh -ec "
  hostname $1
  mount --bind '$HOSTS_FOLDER/$1/tmp' '$TMPDIR'
  mount --bind '$HOSTS_FOLDER/$1/shm' /dev/shm
  ${*:2}"
