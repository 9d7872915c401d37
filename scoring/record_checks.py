"""What no arena can have written, though each field has its type. Figures would crash on it, or mislead."""

from collections.abc import Iterator, Mapping

from arena.scoring.record import EpisodeRecord

LARGEST = 10**60  # far past any real number, and yet a float can hold sums of their squares


def out_of_range(numbers: Mapping[str, float | None], least: float = 0) -> Iterator[str]:
    for name, number in numbers.items():
        if number is not None and not least <= number <= LARGEST:
            yield f"{name} is out of range (got {number!r:.30})"


def flaws(record: EpisodeRecord) -> Iterator[str]:
    """Not whether the verdicts follow from the evidence, which is for `arena regrade` to say."""
    yield from out_of_range({"settings.max_steps": record.settings.max_steps, "repeat": record.repeat})
    for usage in filter(None, (record.usage, *(turn.usage for turn in record.turns))):
        yield from out_of_range(vars(usage), -LARGEST)  # it is kept as the agent gave it
    for number, step in enumerate(record.steps, start=1):
        yield from out_of_range(
            {"agent_seconds": step.agent_seconds, "command_seconds": step.command_seconds}
        )
        if not step.refused and (step.machine is None or step.command is None):
            yield f"step {number} was run, and so needs a machine and a command"
    for span in (record, *record.stages):
        yield from out_of_range({"fault": span.fault, "flows_probed": span.flows_probed})
        for check in span.checks:
            yield from out_of_range({"a check's value": check.value})
    taken, counts = len(record.steps), [stage.steps for stage in record.stages]
    if not 0 <= (record.steps_to_fix or 0) <= taken:
        yield f"steps_to_fix is not among its {taken} steps"
    # Ctrl-C can come between a step and its being counted.
    if counts and (min(counts) < 0 or not taken - 1 <= sum(counts) <= taken):
        yield f"the steps of its stages do not add up to its {taken}"
    if not len(record.stage_verdicts) == len(counts) <= record.stages_planned:
        yield "stages, stage_verdicts and stages_planned disagree on the number of stages"
