"""The evidence on a monitoring host: a partial ping mesh, collected logs and a history of changes.

`draw` writes a task's records, and `tools` shows them to an agent. Any job may have them.
"""
