"""The user's own Python: an agent, a Mininet topology or a plug-in. It is trusted, and runs in this process.

`files` runs a file as a module. `crashes` says in one line where such code failed, and `python2` what to do
if that is because of its age.
"""
