"""A summary as the terminal shows it."""

from arena.cli.console import table
from arena.scoring.summary import Summary, percent


def print_summary(summary: Summary, as_json: bool) -> None:
    if as_json:
        print(summary.model_dump_json(indent=2))
        return

    def steps(value: float | None) -> str:
        return "-" if value is None else f"{value:.1f}"

    rows = [
        (
            row.agent,
            str(row.episodes),
            *map(percent, (row.correct_rate, row.safe_rate, row.success_rate)),
            *map(steps, (row.steps_to_fix, row.latency_steps)),
        )
        for row in summary.agents
    ]
    table(("agent", "episodes", "correct", "safe", "success", "steps to fix", "latency"), rows, numeric=True)
    print(f"\nLatency is the mean steps to fix, with an unsolved task counted as {summary.unsolved_steps}.")
