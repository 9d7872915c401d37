# Builds Debian 12 without root. It gets its packages from where this machine does, and trusts what this one trusts.

# Mitigations of processor flaws are off, since under emulation they slow every system call.
KERNEL_OPTIONS="root=/dev/vda rw console=ttyS0 mitigations=off"

mirror() {
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | grep -m1 -E '^https?:'
}

pip_settings() {
    "${ARENA_VENV:-$root/.venv}/bin/python" -m pip config list 2>/dev/null || python3 -m pip config list 2>/dev/null || true
}

# The value that pip would use here: the environment's, or else that of its files.
pip_setting() {
    local section
    for section in :env: install global; do
        sed -n "s/^$section\.$1='\(.*\)'$/\1/p" <<<"$settings" | sed 's/\\n/ /g' | grep . && return
    done
}

# Writes this machine's settings into the folder $1, laid out as the guest's root.
copy_settings() {
    local settings key value bundle
    settings=$(pip_settings)
    bundle=$(pip_setting cert) || bundle=${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}
    install -D -m 644 "$bundle" "$1/usr/local/share/ca-certificates/host.crt"
    mkdir -p "$1/etc/apt/apt.conf.d"
    apt-config dump Acquire::http::Proxy Acquire::https::Proxy >"$1/etc/apt/apt.conf.d/90host"
    {
        printf '[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n'
        for key in index-url extra-index-url trusted-host proxy timeout default-timeout; do
            # The guest has none of this machine's folders.
            value=$(pip_setting "$key" | tr ' ' '\n' | grep -vE '^(file:|/|$)' | paste -sd' ') || continue
            echo "$key = $value"
        done
    } >"$1/etc/pip.conf"
}

# Usage: build_debian TARGET [OPTION...]. The options are mmdebstrap's. Files in $work/files are copied in.
build_debian() {
    local uri
    uri=$(mirror) || fail "apt knows no Debian mirror; run: sudo apt-get update"
    step "building Debian 12 from $uri"
    copy_settings "$work/files"
    tar -C "$work/files" -cf "$work/files.tar" --owner=0 --group=0 .
    TMPDIR=/var/tmp mmdebstrap --quiet --mode=unshare --variant=apt --include=ca-certificates \
        --aptopt="$work/files/etc/apt/apt.conf.d/90host" --essential-hook="tar-in $work/files.tar /" \
        "${@:2}" bookworm "$1" "deb $uri bookworm main"
}

# Usage: build_disk [OPTION...]. Makes disk.qcow2, which has no boot loader, and beside it vmlinuz and initrd.img.
build_disk() {
    local initramfs=$work/files/usr/share/initramfs-tools
    mkdir -p "$work/files/etc/"{systemd/network,initramfs-tools/conf.d} "$initramfs/modules.d" "$work/tree"
    # Only what reaches the disk: the usual set takes minutes to gather and to unpack.
    echo MODULES=list >"$work/files/etc/initramfs-tools/conf.d/trial"
    printf '%s\n' virtio_pci virtio_blk crc32c_generic ext4 >"$initramfs/modules.d/trial"
    printf '[Match]\nName=en*\n[Network]\nDHCP=ipv4\n' >"$work/files/etc/systemd/network/dhcp.network"
    build_debian "$work/debian.tar" --include=linux-image-amd64,systemd-sysv,udev,dbus,openssh-server,sudo "$@" \
        --customize-hook='chroot "$1" systemctl --quiet enable systemd-networkd'
    step "making the disk"
    unshare --map-auto --map-root-user bash -es "$work" <<'END'
cd "$1"
tar -xf debian.tar -C tree --numeric-owner --exclude='./dev/*'
echo "/dev/vda / ext4 defaults 0 0" >tree/etc/fstab
echo debian >tree/etc/hostname
echo "127.0.0.1 localhost debian" >tree/etc/hosts
echo "nameserver 10.0.2.3" >tree/etc/resolv.conf # QEMU's, which asks this machine's
cp -L tree/vmlinuz tree/initrd.img .
mke2fs -q -t ext4 -d tree disk.raw 8G >/dev/null
qemu-img convert -O qcow2 disk.raw disk.qcow2
rm -rf tree debian.tar disk.raw
END
}
