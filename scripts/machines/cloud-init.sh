# Boots a disk with vagrant/cloud-init.yaml as its user data, and runs the arena there after a reboot.
NEEDS=(qemu-system-x86 qemu-utils e2fsprogs openssh-client genisoimage)

make_seed() {
    mkdir "$work/seed"
    ssh-keygen -q -t ed25519 -N '' -f "$work/key"
    printf 'instance-id: trial\npublic-keys: ["%s"]\n' "$(<"$work/key.pub")" >"$work/seed/meta-data"
    sed 's|@REPOSITORY@|/srv/arena.bundle|' "$work/checkout/vagrant/cloud-init.yaml" >"$work/seed/user-data"
    genisoimage -quiet -output "$work/seed.iso" -volid cidata -joliet -rock "$work/seed"
}

guest() {
    ssh -F none -i "$work/key" -p "$port" -o BatchMode=yes -o IdentitiesOnly=yes -o ConnectTimeout=60 -o LogLevel=error \
        -o StrictHostKeyChecking=accept-new -o UserKnownHostsFile="$work/known_hosts" debian@127.0.0.1 "$@"
}

boot() {
    qemu-system-x86_64 -accel tcg -cpu Nehalem -smp 2 -m 4096 -nodefaults -no-user-config -display none -no-reboot \
        -kernel "$work/vmlinuz" -initrd "$work/initrd.img" -append "$KERNEL_OPTIONS" -serial "file:$work/console.log" \
        -drive "file=$work/disk.qcow2,if=virtio" -drive "file=$work/seed.iso,if=virtio,format=raw,readonly=on" \
        -nic "user,model=virtio-net-pci,ipv6=off,hostfwd=tcp:127.0.0.1:$port-:22" &
    local deadline=$((SECONDS + 1800))
    until guest true 2>/dev/null; do
        [[ $(jobs -rp) ]] || fail "QEMU ended before the guest answered; see its console"
        ((SECONDS < deadline)) || fail "the guest did not answer on SSH in 30 minutes; see its console"
        sleep 5
    done
    guest cloud-init status --wait >/dev/null ||
        fail "cloud-init failed ($(guest sudo tail -n8 /var/log/cloud-init-output.log | tr '\n' ' '))"
}

trial() {
    mkdir -p "$work/files/"{srv,etc/cloud/cloud.cfg.d}
    git -C "$work/checkout" bundle create --quiet "$work/files/srv/arena.bundle" HEAD
    # With NoCloud alone it never asks a metadata address. The rest is off because this disk has no use for it.
    printf '%s\n' 'datasource_list: [NoCloud]' 'network: {config: disabled}' 'apt: {preserve_sources_list: true}' \
        'resize_rootfs: false' 'locale: false' >"$work/files/etc/cloud/cloud.cfg.d/99-trial.cfg"
    # Setup's system packages go in beforehand, at full speed. Git, the clone and pip are left to the guest.
    git -C "$work/checkout" archive --prefix=early/ HEAD | tar -x -C "$work/files/srv"
    build_disk --include=cloud-init --customize-hook='chroot "$1" env -i PATH=/usr/sbin:/usr/bin PIP_NO_CACHE_DIR=1 sh -ec "
        /srv/early/scripts/install-for-all
        rm -r /srv/early /usr/local/bin/arena
        systemctl --quiet disable frr openvswitch-switch"'
    make_seed
    port=$(free_port)

    step "booting with the user data"
    boot
    step "checking the user data against cloud-init's schema"
    guest sudo cloud-init schema --system
    step "running the script again, as for Lima"
    sed -n 's/^    //p' "$work/seed/user-data" | guest sudo sh
    step "rebooting"
    guest sudo systemctl reboot || true # the connection may drop first
    wait
    boot
    [[ $(guest cat /proc/sys/net/ipv4/neigh/default/gc_thresh3) == 32768 ]] || fail "the reboot lost the kernel settings"
    step "running arena doctor in the guest"
    guest arena doctor
    step "running arena run in the guest"
    guest arena "${RUN[@]}" --out run
    guest tar -c run | tar -x -C "$work"
}
