"""What an agent was shown, made anew by the code that showed it. A record does not repeat the brief."""

from arena.archive import Entrant
from arena.collection import Played
from arena.jobs import JOBS
from arena.narration import narrate
from arena.protocol import Observation
from arena.scoring.verdicts import states


def entrant(played: Played) -> Entrant:
    return next(each for each in played.run.header.agents if each.name == played.record.agent)


def shown(played: Played) -> list[str]:
    """The brief with the first observation, and then the observation after each step."""
    task, record = played.task, played.record
    brief = JOBS[task.job](task, record.settings).brief(0)
    flows = {str(flow): flow for flow in task.stage.intent.flows}
    results = [
        step.model_dump(include={"output", "exit_code", "timed_out", "error"}) for step in record.steps
    ]
    texts = []
    for number, (result, state) in enumerate(zip([{}, *results], states(record), strict=True)):
        wrong = set(state.failing)
        violations = tuple(flow for name, flow in flows.items() if name in wrong)  # in the lab's order
        seen = Observation(
            brief=brief,
            step=number,
            violations=violations if record.settings.observe == "matrix" else None,
            **result,
        )
        texts.append(narrate(seen))
    return [f"{brief.strip()}\n\n{texts[0]}", *texts[1:]]
