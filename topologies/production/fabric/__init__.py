"""A data centre: a five-stage Clos under unnumbered eBGP, with EVPN tenants and an anycast service.

`clos` and `hosts` draw a `Plan`, to which `oddities` adds the traffic that no brief lists. The rest reads it:
`leaves`, `spines` and `borders` write the routing policy through a `Speaker`, `filters` writes the packet
filters through `rulesets`, and `intent` and `notes` say what it is all for.
"""
