"""What is asked of an agent, what is checked, and what proves that a task really asks it."""

from arena.jobs.base import Job
from arena.jobs.chain.job import Chain
from arena.jobs.check.job import Regression
from arena.jobs.diagnose.job import Diagnose
from arena.jobs.persist.job import Persist
from arena.jobs.repair.job import Repair
from arena.jobs.tickets.job import Tickets
from arena.task import JobName

JOBS: dict[JobName, type[Job]] = {
    "repair": Repair,
    "persist": Persist,
    "tickets": Tickets,
    "diagnose": Diagnose,
    "change": Chain,  # of one request
    "check": Regression,
    "chain": Chain,
}
