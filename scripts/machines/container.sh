# Builds the Containerfile with a podman store of its own, then tries doctor, a run and an A2A assessment.
NEEDS=(podman runc jq)

podman() {
    command podman --root "$work/podman/root" --runroot "$work/podman/run" --tmpdir "$work/podman/tmp" \
        --runtime runc --storage-driver overlay --cgroup-manager cgroupfs --events-backend none "$@"
}

# Podman leaves a process that holds its user namespace open.
tidy() {
    [[ -d $work/podman ]] || return 0
    podman rm --all --force --time 0 >/dev/null
    kill_by_files "$work/podman/tmp/pause.pid"
}

inside() { podman exec arena "$@"; }

await_card() {
    inside curl --silent --show-error --fail --retry 120 --retry-delay 1 --retry-connrefused \
        "http://127.0.0.1:$1/.well-known/agent-card.json" 2>"$work/log" ||
        fail "nothing answered on port $1 ($(podman logs --tail 1 arena 2>&1))"
}

trial() {
    local python=/opt/netfault-arena/.venv/bin/python examples=/opt/netfault-arena/examples
    build_debian "$work/debian.tar"
    use_own_home
    step "building the image"
    podman import --quiet "$work/debian.tar" localhost/debian >/dev/null
    podman build --quiet --pull=never --network host --build-arg BASE=localhost/debian --tag arena "$work/checkout"
    jq -f "$root/scripts/machines/seccomp.jq" /usr/share/containers/seccomp.json >"$work/seccomp.json"

    step "starting the server as AgentBeats does"
    podman run --detach --name arena --network none --cap-drop ALL --security-opt no-new-privileges \
        --security-opt unmask=ALL --security-opt "seccomp=$work/seccomp.json" \
        arena --host 0.0.0.0 --port 9009 --card-url http://localhost:9009/ >/dev/null
    [[ $(await_card 9009) == *//localhost:9009/* ]] || fail "the card lacks the URL that --card-url gave"
    step "running arena doctor in the container"
    inside arena doctor
    step "asking for an A2A assessment"
    podman exec --detach arena "$python" "$examples/a2a_agent.py" 8000 >/dev/null
    await_card 8000 >/dev/null
    inside "$python" "$examples/a2a_client.py" http://127.0.0.1:9009 http://127.0.0.1:8000 '{"seed": 7}'
    step "running arena run in the container, on every kind of network"
    inside arena "${RUN[@]}" --tasks 4 --suite static --suite routing --suite sdn --suite services --out run
    inside tar -c run | tar -x -C "$work"
}
