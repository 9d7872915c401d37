"""Faults in NAT, tunnels, DNS, DHCP and IPv6."""
