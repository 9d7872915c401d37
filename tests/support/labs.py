"""Small labs, written out as their users would have them."""

from textwrap import dedent

from arena.generation.learning.learn import learn
from arena.topologies.labs.reading import LabFile


def write(folder, files):
    """Returns the path of the first."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else dedent(text).lstrip("\n").encode())
    return folder / next(iter(files))


def read(folder, files):
    return LabFile.require(str(write(folder, files)))


def learned(folder, files):
    return learn(read(folder, files))


def fates(lab):
    return {str(flow): flow.expected for flow in lab.intent.flows}


# a - r - b, with plain Linux alone.
PAIR = {
    "lab.conf": """
        LAB_DESCRIPTION="Two hosts and a router"
        a[0]="West"
        r[0]="West"  # the same cable
        r[1]=East
        b[0]='East/02:00:00:00:00:0B'
    """,
    "a.startup": "ip address add 10.1.0.2/24 dev eth0\nip route add default via 10.1.0.1\n",
    "r.startup": "ip address add 10.1.0.1/24 dev eth0\nifconfig eth1 10.2.0.1/24 up\n",
    "b.startup": "ip address add 10.2.0.2/24 dev eth0\nip route add default via 10.2.0.1\n",
}


def _router(name, addresses, daemon, conf):
    adding = "".join(f"ip address add {each} dev eth{n}\n" for n, each in enumerate(addresses))
    return {
        f"{name}.startup": f"{adding}systemctl start frr\n",
        f"{name}/etc/frr/daemons": f"zebra=yes\n{daemon}=yes\n",
        f"{name}/etc/frr/{daemon}.conf": conf,
    }


def ring(daemon, conf, shared=False):
    """Three routers and no host, each with a stub LAN. Either each two have a cable, or all share one."""
    files = {"lab.conf": ""}
    for n in (1, 2, 3):
        lans = [0] if shared else [10 * min(n, m) + max(n, m) for m in (1, 2, 3) if m != n]
        files["lab.conf"] += "".join(f"r{n}[{at}]=N{lan}\n" for at, lan in enumerate([*lans, n]))
        files |= _router(f"r{n}", [f"10.0.{lan}.{n}/24" for lan in (*lans, n)], daemon, conf)
    return files


CLAB = {
    "net.clab.yml": """
        name: pair
        topology:
          defaults: {kind: linux, image: "${IMAGE:=alpine:3}"}
          kinds:
            frr: {image: "quay.io/frrouting/frr:10.1", extras: {frr: {daemons: [ospfd]}}}
          nodes:
            r: {kind: frr, startup-config: conf/r.conf}
            a:
              binds: ["up.sh:/up.sh:ro", "/lib/modules:/lib/modules"]
              exec: [/up.sh 10.1.0]
            b:
              binds: ["up.sh:/opt/net/up.sh"]
              cmd: sh -c '/opt/net/up.sh 10.2.0; sleep infinity'
          links:
            - endpoints: ["a:eth1", "r:eth1"]
            - type: veth
              mtu: 1400
              endpoints: [{node: b, interface: eth1}, {node: r, interface: eth2}]
    """,
    "conf/r.conf": "interface eth1\n ip address 10.1.0.1/24\ninterface eth2\n ip address 10.2.0.1/24\n",
    "up.sh": "#!/bin/sh\nip address add $1.2/24 dev eth1\nip route add default via $1.1\n",
}

OWN = {
    "net.yaml": """
        nodes:
          r1:
            kind: router
            firewall: {from: r1.nft}
          r2:
            kind: router
            setup:
              - echo "7 spare" >>/etc/iproute2/rt_tables
              - ip rule add from 192.0.2.9 lookup spare
          a: {kind: host, address: 10.1.0.2/24, address6: "2001:db8:1::2/64", files: {/root/note: hello}}
          b: {kind: host, address6: "2001:db8:2::2/64"}
        links:
          - [a, r1]
          - [{node: r1, mtu: 1400}, r2]
          - [r2, b]
          - [{node: b, address: 10.9.0.2/24}, r2]
        flows:
          - {from: a, to: b, protocol: udp, port: 53}
    """,
    "r1.nft": """
        table inet f {
            chain forward {
                type filter hook forward priority 0;
                tcp dport 23 drop
            }
        }
    """,
}

VLANS = {
    "net.yaml": """
        nodes: {r: router, s1: switch, s2: switch, a: host, b: host, c: host}
        links:
          - [{node: r, vlans: {10: 10.0.10.1/24, 20: 10.0.20.1/24}}, s1]
          - [s1, s2]
          - [a, {node: s1, vlan: 10}]
          - [b, {node: s2, vlan: 20}]
          - [c, {node: s2, vlan: 10}]
    """
}
