"""An observation in words: the same for a model, a remote agent and a person."""

from collections import defaultdict
from collections.abc import Iterable

from arena.protocol import Flow, Observation

_MOST_CHARACTERS = 8000
_WRONG = {"reachable": "must work, but does not", "blocked": "must be blocked, but gets through"}


def group_flows(flows: Iterable[Flow], *, explained: bool = False) -> list[str]:
    """In the brief's form, where a line holds from each source to each destination."""
    reached: dict[tuple[str, str], list[str]] = defaultdict(list)
    for flow in flows:
        heading = f"- {_WRONG[flow.expected]}: " if explained else ""
        reached[heading + flow.traffic, flow.src].append(flow.dst)
    sources: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (traffic, source), destinations in reached.items():
        sources[traffic, " ".join(destinations)].append(source)
    return [f"{traffic} from {' '.join(names)} to {ends}" for (traffic, ends), names in sources.items()]


def _violations(flows: tuple[Flow, ...]) -> str:
    if not flows:
        return "The whole intent holds."
    lines, room = group_flows(flows, explained=True), _MOST_CHARACTERS
    shown = [line for line in lines if (room := room - len(line) - 1) >= 0]
    if len(shown) < len(lines):
        shown.append(f"- and {len(lines) - len(shown)} more lines like these")
    count = "1 flow violates" if len(flows) == 1 else f"{len(flows)} flows violate"
    return "\n".join([f"{count} the intent:", *shown])


def narrate_result(observation: Observation) -> str:
    """What the last step did, without the state of the flows."""
    parts = []
    if observation.exit_code is not None:
        how = (
            "was stopped at the time limit"
            if observation.timed_out
            else f"exited with {observation.exit_code}"
        )
        output = observation.output.rstrip("\n")
        parts.append(f"Step {observation.step} {how}" + (f":\n{output}" if output else ", with no output."))
    elif observation.error:
        parts.append(f"Step {observation.step} was not run.")
    return "\n".join([*parts, *filter(None, [observation.error])])


def narrate(observation: Observation) -> str:
    """All of an observation but the brief."""
    parts = [narrate_result(observation), observation.notice]
    if observation.violations is not None:
        parts.append(_violations(observation.violations))
    if observation.done:
        parts.append("The episode is over.")
    return "\n\n".join(filter(None, parts)) or "Take your first step."


def under_brief(brief: str, narration: str) -> str:
    return f"{brief.rstrip()}\n\n# Now\n{narration}"


def narrate_all(observation: Observation) -> str:
    """For the start of a stage."""
    return under_brief(observation.brief, narrate(observation))
