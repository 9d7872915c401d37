"""Finds faults by trying them on a live network.

`deck` deals the mistakes to try, and `bench` makes and undoes them. `faults` keeps those that bite, `latent`
looks on the standby paths, `hazards` pairs a fault with another that hides it, and `beyond` looks in the
cables and at the providers. `forgotten` places leftovers, by a `census` of the traffic.
"""
