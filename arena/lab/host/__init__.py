"""The machine around the lab: what it is, why it refuses a lab, and the commands that mend that."""
