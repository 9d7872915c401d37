"""`arena debate`."""

import json
from pathlib import Path
from typing import Annotated

from arena.cli import options
from arena.cli.console import remark, stdout_to_stderr
from arena.cli.options import option
from arena.errors import ArenaError, InputError

_SPECS = "baseline (the default), llm:PROVIDER/MODEL, a2a:URL or python:FILE.py:Class"


def debate(
    defender: Annotated[str, option(f"Who defends the change: {_SPECS}.", "[NAME=]SPEC")] = "baseline",
    challenger: Annotated[str, option(f"Who challenges it: {_SPECS}.", "[NAME=]SPEC")] = "baseline",
    turns: Annotated[
        int, option("How many challenges there are, each with its answer (default 3).", "N", min=1, max=10)
    ] = 3,
    seed: Annotated[
        str | None, option("The same seed draws the same cases (default: a fresh one, printed).", "S")
    ] = None,
    cases: Annotated[
        int | None, option("How many cases to debate (default: 1, or all of a file).", "N", min=1, max=1000)
    ] = None,
    case_file: Annotated[
        Path | None, option("Debate your own cases from a JSON file, and draw none.", "FILE")
    ] = None,
    reply_seconds: Annotated[
        float, option("How many seconds an agent may take for one reply (default 300).", "S")
    ] = 300,
    out: options.Out = None,
    as_json: options.Json = False,
) -> None:
    """Judge two agents who argue over a faulty change to a network."""
    from arena.debate import draw, store
    from arena.debate.case import read_cases
    from arena.debate.judge import Judge
    from arena.debate.record import Debate, Role
    from arena.debate.speakers import Speaker, speaker
    from arena.debate.summary import summary
    from arena.generation.draw import fresh_seed
    from arena.runner.recorder import Recorder
    from arena.runner.settings import RunSettings

    RunSettings(reply_seconds=reply_seconds)  # for its limits
    if case_file and seed is not None:
        raise InputError("--seed is for drawing cases, and cannot be used with --case-file")
    given = read_cases(case_file)[:cases] if case_file else []
    count, held = len(given) or cases or 1, []
    if not given:
        draw.check_seed(seed := fresh_seed() if seed is None else seed)
    with Recorder(out) as recorder, stdout_to_stderr():
        sides: dict[Role, Speaker] = {
            "defender": speaker("defender", defender, reply_seconds),
            "challenger": speaker("challenger", challenger, reply_seconds),
        }
        if seed:
            remark(f"seed {seed}")
        store.begin(recorder, sides, count, turns)
        try:
            for index in range(count):
                matter = draw.stage(seed, index) if seed else given[index]
                news = store.hold(recorder, Judge(matter, sides, turns))
                held += [each for each in news if isinstance(each, Debate)]
                remark(f"debate {len(held)} of {count}: {held[-1].outcome}")
        finally:
            recorder.amend({"seed": seed, "case_file": case_file and str(case_file)})
    if as_json:
        results = [each.model_dump(mode="json") for each in held]
        print(json.dumps({"seed": seed, "run": str(recorder.path), "debates": results}, indent=2), flush=True)
    else:
        print("\n\n\n".join(map(summary, held)), flush=True)
    remark(f"wrote {recorder.path}; `arena show` prints its transcripts")
    for each in (each for each in held if each.outcome == "invalid"):
        raise ArenaError(str(each.error))
