# A small campus: OSPF inside, BGP to one provider, and a firewall in front of the servers.
#
#   arena run --topology examples/campus --tasks 5 --agent oracle --agent noop --agent blunt
#
#   alice --+                        +-- web
#           floor -- access --- dc --rack
#   bob ----+           \      /     +-- db
#                         edge --- isp --- visitor
name: campus
topology:
  defaults:
    kind: linux
    image: alpine:3
  groups:
    routers:
      image: quay.io/frrouting/frr:10.2.1
      binds:
        - daemons:/etc/frr/daemons
        - __clabNodeName__.conf:/etc/frr/frr.conf
  nodes:
    access: {group: routers}
    dc:
      group: routers
      binds: [servers.nft:/etc/nftables.conf]
      exec: [nft -f /etc/nftables.conf]
    edge: {group: routers}
    isp: {group: routers}
    floor: {kind: bridge}
    rack: {kind: bridge}
    alice:
      exec: [ip address add 10.1.0.11/24 dev eth1, ip route replace default via 10.1.0.1]
    bob:
      exec: [ip address add 10.1.0.12/24 dev eth1, ip route replace default via 10.1.0.1]
    web:
      exec: [ip address add 10.2.0.10/24 dev eth1, ip route replace default via 10.2.0.1]
    db:
      exec: [ip address add 10.2.0.20/24 dev eth1, ip route replace default via 10.2.0.1]
    visitor:
      exec: [ip address add 198.51.100.7/24 dev eth1, ip route replace default via 198.51.100.1]
  links:
    - endpoints: [access:eth1, dc:eth1]
    - endpoints: [access:eth2, edge:eth1]
    - endpoints: [dc:eth2, edge:eth2]
    - endpoints: [edge:eth3, isp:eth1]
    - endpoints: [isp:eth2, visitor:eth1]
    - endpoints: [access:eth3, floor:floor1]
    - endpoints: [alice:eth1, floor:floor2]
    - endpoints: [bob:eth1, floor:floor3]
    - endpoints: [dc:eth3, rack:rack1]
    - endpoints: [web:eth1, rack:rack2]
    - endpoints: [db:eth1, rack:rack3]
