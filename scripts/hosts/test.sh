#!/usr/bin/env bash
# Run dndarray on three hosts with 2, 1 and 1 ranks: sudo scripts/hosts/test.sh [TRIAL...]
# The hosts are network namespaces on a private bridge, and nothing outside them can be reached.
# It needs MPICH, iproute2 and util-linux. VENV is the environment, by default .venv.
set -euo pipefail
HERE=$(cd "$(dirname "$0")" && pwd)

# All happens in namespaces of this script's own, which end with it, as do all of their processes.
if [[ ${1:-} != --inside ]]; then
    isolated=(unshare --net --mount --pid --fork --kill-child --mount-proc)
    probe='command -v nsenter && ip link add type bridge && ip link add type veth'
    if ! reason=$("${isolated[@]}" sh -ec "$probe && mount -t sysfs sysfs /sys" 2>&1 >/dev/null); then
        echo "Skipped: test hosts need root, network namespaces, iproute2 and util-linux. $reason"
        exit 0
    fi
    source "$HERE/../environment.sh"
    [[ -x $VENV/bin/python ]] || set_up test
    WORK=$(mktemp -d)
    trap 'rm -rf "$WORK"' EXIT
    WORK=$WORK "${isolated[@]}" "$BASH" "$0" --inside "$@"
    exit
fi
shift

source "$HERE/../environment.sh"
export PATH=$VENV/bin:$PATH PYTHONPATH=$ROOT DNDARRAY_TIMEOUT=60
export UCX_TLS=tcp,self,sm UCX_NET_DEVICES=eth0
HOSTS=node1:2,node2:1,node3:1

make_hosts() {
    local n
    cd "$WORK"
    mkdir net disks memory private shared
    mount -t tmpfs tmpfs memory
    echo "127.0.0.1 localhost" >hosts
    printf '%s: files\n' hosts passwd group >nsswitch.conf
    ip link add switch up type bridge
    for n in 1 2 3; do
        echo "10.0.0.$n node$n" >>hosts
        mkdir disks/node$n memory/node$n
        touch net/node$n
        unshare --net=net/node$n ip link set lo up
        ip link add cable$n up master switch type veth peer name eth0 netns "$WORK/net/node$n"
        nsenter --net=net/node$n sh -c "ip address add 10.0.0.$n/24 dev eth0; ip link set eth0 up"
    done
    mount --bind hosts /etc/hosts
    mount --bind nsswitch.conf /etc/nsswitch.conf
    cd shared
}

# on_hosts PYTHON-ARGUMENTS...: start a job from the first host.
on_hosts() {
    local job=(mpirun -launcher ssh -launcher-exec "$HERE/enter.sh" -iface eth0 -hosts "$HOSTS")
    timeout -k 5 "${LIMIT:-100}" "$HERE/enter.sh" node1 "${job[*]@Q}" python "${*@Q}" </dev/null
}

# expect PATTERN FILE: show the line that matches, or else the whole file.
expect() {
    grep -m 1 -E "$1" "$2" || { cat "$2" && echo "Expected: $1" && return 1; }
}

demo() {
    on_hosts "$ROOT/examples/pca.py" | tee demo.log
    expect "on 4 ranks" demo.log >/dev/null
}

examples() {
    on_hosts "$HERE/trials.py" doctor examples gathers private_files | tee examples.log
    expect "4 on 3 nodes" examples.log >/dev/null
}

restart() {
    local heat=("$ROOT/examples/heat_equation.py" --size=101 --picture=)
    on_hosts "${heat[@]}" --checkpoint=heat.ckpt --steps=20 --every=15 >first.log 2>&1 || true
    expect "After 20 steps" first.log
    HOSTS=node1:1,node3:2 on_hosts "${heat[@]}" --checkpoint=heat.ckpt --steps=40 \
        --output=resumed.npy >second.log 2>&1 || true
    expect "Resuming at step 15 on 3 ranks" second.log
    python "${heat[@]}" --steps=40 --output=straight.npy >straight.log 2>&1
    cmp straight.npy resumed.npy
    echo "The field has the same bits as that of one rank without interruption."
}

# fails_in_time TRIAL: the job must end by itself, and name the line that waited.
fails_in_time() {
    local status=0
    LIMIT=${LIMIT:-40} on_hosts "$HERE/trials.py" "$1" >"$1.log" 2>&1 || status=$?
    expect "inside MPI, in resplit at .*trials.py:[0-9]+.*DNDARRAY_TIMEOUT has passed" "$1.log"
    if ((status == 0 || status == 124 || status == 137)); then
        cat "$1.log"
        echo "The launcher should have failed by itself, but its status is $status."
        return 1
    fi
    local deadline=$((SECONDS + 15))
    while grep -qs "trials[.]py" /proc/[0-9]*/cmdline; do
        if ((SECONDS > deadline)); then echo "A rank has outlived its job." && return 1; fi
        sleep 0.2
    done
}

frozen_rank() { fails_in_time frozen_rank; }

cut_link() {
    fails_in_time cut_link
    "$HERE/enter.sh" node3 ip link set eth0 up
}

make_hosts
(($#)) || set -- demo examples restart frozen_rank cut_link
for trial; do
    echo "== $trial (after $SECONDS s)"
    $trial
done
echo "All trials passed in $SECONDS s."
