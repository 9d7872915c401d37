#!/usr/bin/env bash
# A program as an agent. It switches forwarding on wherever it is off.
#
#   ./scripts/arena run --agent exec:examples/forwarding_on.sh --kind forwarding_off --faults 1 --tasks 4

brief=$(cat)
for router in $(grep -oE '\br[0-9]+\b' <<<"$brief" | sort -u); do
    # The command's output comes on standard output, and the state of the flows on standard error.
    state=$(on "$router" 'sysctl -w net.ipv4.ip_forward=1' 2>&1 >/dev/null)
    if [[ $state == *"The whole intent holds."* ]]; then
        finish fixed "forwarding was off on $router"
        exit
    fi
done
finish unresolved
