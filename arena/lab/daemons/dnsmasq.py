"""dnsmasq, which serves DNS and DHCP."""

from arena.lab.daemons.base import Daemon, install_hint


class Dnsmasq(Daemon):
    unit = "dnsmasq"
    trial = "dnsmasq --version"
    remedy = install_hint("dnsmasq", "services", "dnsmasq-base")
    brief = "dnsmasq reads /etc/dnsmasq.conf when it starts."
    script = r"""description="DNS and DHCP server"
daemons=(dnsmasq)
rereads=dnsmasq # as everywhere, it then reads its hosts files again, and not its configuration
reads_once=(/etc/dnsmasq.conf /etc/dnsmasq.d/*)

launch() {
    mkdir -p /var/lib/misc
    timeout 30 dnsmasq --conf-file=/etc/dnsmasq.conf --user=root --group= --pid-file=/run/dnsmasq.pid \
        --log-facility=/var/log/dnsmasq/dnsmasq.log && read -rt 5 "pids[dnsmasq/dnsmasq]" </run/dnsmasq.pid
}
"""
