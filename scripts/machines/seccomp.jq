# Turns podman's seccomp profile into one that lets each node name itself, which it otherwise ties to CAP_SYS_ADMIN.
.syscalls |= map(.names -= ["sethostname"]) + [{names: ["sethostname"], action: "SCMP_ACT_ALLOW"}]
