"""The audit with which a stage closes, from the rules' second version on.

The gates draw trials that the intent does not list, and keep those that the healthy network passes. No agent
is shown them. The brief states the rules from which each one's right outcome follows.
"""
