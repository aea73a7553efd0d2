#!/usr/bin/env bash
# Scans on a real Ray cluster, cuts the power of a node midway, and fails unless the events are those of a local scan.
# Usage, on Linux with the ray extra: benchmarks/ray_cluster.sh SCAN-ARGUMENTS, such as: drive.mp4 -m fast --piece-seconds 2
# The head and two nodes of one core each are namespaces with no route out. All their processes end with this script.
set -euo pipefail
if [ $$ != 1 ]; then
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    python -m oddroad scan "$@" -o "$work/local" >/dev/null
    WORK=$work unshare -rnpf --mount-proc --kill-child "$0" "$@"
    exit
fi

head=10.77.0.1:6379
export RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$RANDOM$RANDOM$RANDOM RAY_TMPDIR=$WORK/tmp
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} HF_HUB_OFFLINE=1 HOME=$WORK
# With this file, and told that it has no TPU, Ray does not ask for cloud metadata.
echo '{}' >"$HOME/ray_bootstrap_config.yaml"
# Ray would learn its address by way of a public DNS server. This turns that off, and `ray start` is told the address.
export RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0
start=(python -c '
import sys
from ray._private import ray_constants, services
from ray.scripts.scripts import main
services.node_ip_address_from_perspective = lambda address=None: sys.argv[-1]
ray_constants.ENABLE_RAY_CLUSTER = True
main()' start --resources '{"TPU": 0}' --object-store-memory 100000000)
mkdir "$RAY_TMPDIR"

ip link set lo up
ip link add switch type bridge
ip address add 10.77.0.1/24 dev switch
ip link set switch up
"${start[@]}" --head --num-cpus 0 --include-dashboard false --node-ip-address 10.77.0.1 >/dev/null

for node in 2 3; do
    mkfifo "$WORK/plugged$node"
    # shellcheck disable=SC2016
    unshare -npf --mount-proc --kill-child bash -ec '
        echo >"$WORK/plugged$0" && until ip link set wire up 2>/dev/null; do sleep 0.1; done
        ip link set lo up && ip address add "10.77.0.$0/24" dev wire && mount -t tmpfs none "$RAY_TMPDIR"
        "$@" --node-ip-address "10.77.0.$0" >/dev/null && touch "$WORK/up$0" && exec sleep infinity
    ' $node "${start[@]}" --address $head --num-cpus 1 &
    machine=$!
    read -r <"$WORK/plugged$node"
    ip link add port$node type veth peer name wire netns $machine
    ip link set port$node master switch up
    until [ -e "$WORK/up$node" ]; do kill -0 $machine && sleep 1 || exit 1; done
done
echo "A head and two nodes are up."

python -m oddroad scan "$@" -o "$WORK/cluster" --ray $head >/dev/null 2> >(tee "$WORK/notes" >&2) &
scan=$!
# Ray names a worker's process after the method that it is in.
until pgrep --ns $machine --nslist net -f '^ray::_Worker.run' >/dev/null; do kill -0 $scan && sleep 0.2 || exit 1; done
ip link set port3 down
kill -KILL $machine
echo "The second node is dead, in the middle of a piece."
wait $scan

grep -q 'a worker died' "$WORK/notes"
cmp "$WORK/local/events.jsonl" "$WORK/cluster/events.jsonl"
echo "The $(wc -l <"$WORK/cluster/events.jsonl") events are those of the local scan, byte for byte."
