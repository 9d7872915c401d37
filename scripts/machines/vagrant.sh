# Packs a box, and takes vagrant/Vagrantfile through `up`, a run, `reload` and `destroy`, on a libvirt of its own.
NEEDS=(
    qemu-system-x86 qemu-utils e2fsprogs openssh-client openssh-sftp-server libvirt-daemon libvirt-daemon-driver-qemu
    vagrant vagrant-libvirt vagrant-sshfs
)

build_box() {
    # Like any public box, it accepts Vagrant's well-known key, which `vagrant up` replaces.
    install -D -m 644 "$(dpkg -L vagrant | grep -m1 '/keys/vagrant.pub$')" "$work/files/etc/skel/.ssh/authorized_keys"
    install -D -m 644 <(echo "vagrant ALL=(ALL) NOPASSWD: ALL") "$work/files/etc/sudoers.d/vagrant"
    build_disk --customize-hook='chroot "$1" useradd --create-home --shell /bin/bash vagrant'
    echo '{"provider": "libvirt", "format": "qcow2", "virtual_size": 8}' >"$work/metadata.json"
    mv "$work/disk.qcow2" "$work/box.img"
    tar -C "$work" -cf "$work/debian.box" --remove-files metadata.json box.img
}

start_libvirt() {
    export LIBVIRT_AUTOSTART=0 # a daemon that a client started would outlive the trial
    install -D -m 644 <(echo 'stdio_handler = "file"') "$HOME/.config/libvirt/qemu.conf" # nor one for logs
    libvirtd &>"$work/libvirtd.log" &
    until [[ -S $XDG_RUNTIME_DIR/libvirt/libvirt-sock ]]; do
        [[ $(jobs -rp) ]] || fail "libvirtd did not start ($(tail -n1 "$work/libvirtd.log"))"
        sleep 1
    done
}

# Libvirt detaches QEMU. The share's processes end when its connection does.
tidy() { kill_by_files "$work"/home/run/libvirt/qemu/run/*_default.pid; }

trial() {
    build_box
    use_own_home
    export VAGRANT_HOME=$HOME/vagrant VAGRANT_CWD=$work/checkout/vagrant VAGRANT_CHECKPOINT_DISABLE=1
    unset VAGRANT_{DOTFILE_PATH,VAGRANTFILE}
    install -D -m 644 "$root/scripts/machines/emulated.rb" "$VAGRANT_HOME/Vagrantfile"
    TRIAL_SSH_PORT=$(free_port) ARENA_BOX_SHA256=$(sha256sum <"$work/debian.box" | cut -d' ' -f1)
    export TRIAL_FOLDER=$work TRIAL_KERNEL_OPTIONS=$KERNEL_OPTIONS TRIAL_SSH_PORT
    export ARENA_BOX_URL=file://$work/debian.box ARENA_BOX_SHA256

    start_libvirt
    step "running vagrant up"
    vagrant up --provider libvirt --no-tty
    step "running arena doctor in the guest"
    vagrant ssh --no-tty -c "./scripts/arena doctor"
    step "running vagrant reload"
    vagrant reload --no-tty
    step "running arena run in the guest"
    vagrant ssh --no-tty -c "./scripts/arena ${RUN[*]}"
    step "running vagrant destroy"
    vagrant destroy --force
    mv "$work/checkout/runs/"*/ "$work/run" # only the share can have put it there
}
