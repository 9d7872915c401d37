#cloud-config
# Installs the arena for every user of a new Debian or Ubuntu machine. See docs/how-to/machines.md.
# It is one script, and nothing else is indented as far, so that sed can cut it out for Lima, which takes no user data.
runcmd:
  - |
    set -eu
    repository='@REPOSITORY@'
    case $repository in @* | '')
      echo "cloud-init.yaml names no repository; put the one to clone in its line repository=" >&2
      exit 2
    esac
    export DEBIAN_FRONTEND=noninteractive GIT_TERMINAL_PROMPT=0
    umask 022
    checkout=/opt/netfault-arena
    if ! command -v git >/dev/null; then
      apt-get -qq update </dev/null
      apt-get -qq -o DPkg::Lock::Timeout=300 install --no-install-recommends git ca-certificates </dev/null
    fi
    [ -d $checkout/.git ] || git clone --quiet -- "$repository" $checkout </dev/null
    install -m 644 $checkout/vagrant/sysctl.conf /etc/sysctl.d/90-netfault-arena.conf
    systemctl restart systemd-sysctl
    $checkout/scripts/install-for-all
