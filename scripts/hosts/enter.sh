#!/usr/bin/env bash
# Stands in for ssh: enter.sh [OPTIONS] HOST COMMAND... runs a command on one of test.sh's hosts.
set -euo pipefail
while [[ $1 == -* ]]; do shift; done
export HOST=$1
shift

# Each host has its own name, shared memory and $WORK/private. $WORK/shared is common to all.
exec nsenter --net="$WORK/net/$HOST" unshare --uts --ipc --mount bash -ec '
    hostname "$HOST"
    mount --bind "$WORK/disks/$HOST" "$WORK/private"
    mount --bind "$WORK/memory/$HOST" /dev/shm
    mount -t sysfs sysfs /sys  # where MPI finds the network devices
    eval "$*"' - "$@"
