# yaml-language-server: $schema=../../docs/incident.schema.json
# arena verify examples/campus/incident.yaml
# arena run --task-file examples/campus/incident.yaml --agent oracle --agent noop --agent blunt
network: campus.clab.yml

complaint: |
  Customers have not been able to open the shop since last night's change window.
  It works from my desk, so I think it is the provider.

cause: A clean-up stopped edge announcing the servers' subnet, and limited the shop's rule on dc to the campus.

caused_by:
  - edge: vtysh -c 'configure' -c 'no ip prefix-list CAMPUS seq 20' -c 'do write memory'
  - dc: sed -i 's|ip daddr 10.2.0.10|ip saddr 10.0.0.0/8 &|' /etc/nftables.conf && nft -f /etc/nftables.conf

repaired_by:
  - dc: sed -i 's|ip saddr 10.0.0.0/8 ip daddr|ip daddr|' /etc/nftables.conf && nft -f /etc/nftables.conf
  - edge: vtysh -c 'configure' -c 'ip prefix-list CAMPUS seq 20 permit 10.2.0.0/24' -c 'do write memory'
