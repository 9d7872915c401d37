"""What is asked of an agent, what is checked, and what proves that a task really asks it."""

from arena.jobs.chain import Chain
from arena.jobs.check import Regression
from arena.jobs.diagnose import Diagnose
from arena.jobs.job import Job
from arena.jobs.persist import Persist
from arena.jobs.repair import Repair
from arena.jobs.tickets import Tickets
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
