"""The lab's limits. The brief states them to the agent."""

OUTPUT_BYTES = 16 * 1024
COMMAND_BYTES = 64 * 1024
MEMORY_BYTES = 512 * 2**20  # of one command, over all its processes
DISK_BYTES = 16 * 2**20  # of one node
PROCESSES = 128
OPEN_FILES = 256  # of one process
FILE_BYTES = 256 * 1024  # that the lab reads of one

BOOT_SECONDS = 20  # of one node
SETUP_SECONDS = 60  # of a command of the lab's own
SCRIPT_SECONDS, SCRIPTS_SECONDS = 30, 180  # of one start-up script of a user's lab, and of all
ANSWER_SECONDS = 0.1  # a packet that a queue holds for longer is lost
SETTLE_SECONDS = 35  # spanning tree takes 30 to open a port
CONVERGE_SECONDS = 900  # by the routers' clock. BGP may hold a session for 180, and retry it after 120.
DAEMON_SECONDS = 60  # of work without a pause
ROUND_CPU_SECONDS = 60
ROUND_QUEUE_SECONDS = 120  # of waiting for packets that queues hold

# Of the calls that one step makes with `ssh`.
SSH_CALLS = 400
SSH_SECONDS = 300  # of their commands' own time
SSH_ROUNDS = 500  # of the probe
SSH_BYTES = 2**20  # of one call's input, of its output, and of its errors

# Of a strict step.
PROBES_IN_A_STEP = 100  # then its command is ended
BUSY_CPU_SECONDS = 2  # a command that works for this long waits, as if it slept
LASTING_RATE, LASTING_ICMP_RATE = 100, 1  # packets a second. A lower limit counts as used up.
