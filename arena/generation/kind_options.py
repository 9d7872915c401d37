"""Checks `--kind`, `--without` and `--faults` against the suites, before any task is drawn."""

from collections.abc import Sequence

from arena import entrypoints
from arena.errors import InputError, unknown
from arena.faults.catalogue import Kind, kinds
from arena.generation.plugin_faults import find_kind
from arena.lab import features
from arena.settings import DrawSettings
from arena.suites import SUITES, Suite
from arena.topologies.labs.reading import LabFile

OPTIONAL_FEATURES = "optional-features"  # for --without: all that needs one


def _built_in(name: str) -> list[Kind]:
    """NetArena's type stands for all of its methods."""
    return [kind for kind in kinds().values() if name in (kind.name, kind.name.partition(":")[0])]


def left_out(settings: DrawSettings) -> tuple[str, ...]:
    """The full names of what `--without` names.

    They need not be the suites' own, so that one list serves a whole curriculum.
    """
    requests = {request: None for suite in SUITES.values() for request in suite.drawing.requests}
    found: set[str] = set()
    for name in settings.without:
        if name in settings.kinds:
            raise InputError(f"{name} is both asked for and left out")
        if name == OPTIONAL_FEATURES:
            own = [
                name,
                *(each.name for each in kinds().values() if features.OPTIONAL.intersection(each.needs)),
            ]
        elif not (own := [name] if name in requests else [kind.name for kind in _built_in(name)]):
            raise unknown("fault", name[:60], [*kinds(), *requests, OPTIONAL_FEATURES])
        found.update(own)
    return tuple(sorted(found))


def kinds_named(name: str, suites: Sequence[Suite], settings: DrawSettings) -> list[Kind]:
    """Those that one `--kind` stands for, or none for a request. Raises InputError unless a suite has it."""
    requests = [request for suite in suites for request in suite.drawing.requests]
    if name in requests:
        return []
    for other in (other for other in SUITES.values() if name in other.drawing.requests):
        raise InputError(f"{name} is a request; add --suite {other.name}")
    if not (found := [plugged] if (plugged := find_kind(name)) else _built_in(name)):
        raise unknown("fault", name, [*kinds(), *requests, *entrypoints.installed(entrypoints.FAULTS)])
    if not any(suite.takes(found[0]) for suite in suites):
        if isinstance(settings.topology, LabFile):
            raise InputError(f"the fault {name} needs a network of the arena's own, and not a lab")
        home, own = SUITES[found[0].suite], suites[0]
        is_elsewhere = home.design.is_offered and own.drawing.takes(found[0], home.design)
        if (
            is_elsewhere
            and (settings.network or own.job != home.job)
            and not own.drawing.objection(home.design)
        ):
            raise InputError(f"the fault {name} belongs to another network; give --network {home.network}")
        raise InputError(f"the fault {name} belongs to another suite; add --suite {home.name}")
    return found


def _wanted_kinds(suite: Suite, settings: DrawSettings, named: Sequence[Kind]) -> list[Kind]:
    """Checks the options against the suite, before any network is built."""
    most, is_range = len(suite.fault_count_weights), isinstance(settings.faults, tuple)
    fewest = settings.faults[0] if isinstance(settings.faults, tuple) else settings.faults or 0
    if fewest > most and (most or not is_range):
        limit = f"at most {most} fault{'s' * (most > 1)}" if most else "no faults"
        raise InputError(f"a {suite.name} task has {limit}")
    if isinstance(settings.size, int) and not suite.design.takes_any_size:
        raise InputError(f"the network {suite.network} takes --size small, medium or large, and no number")
    # A plug-in's kind is drawn only by name, so that installing one changes no seed's tasks.
    known = kinds() | {kind.name: kind for kind in sorted(named, key=lambda kind: kind.name)}
    taken = [kind for kind in known.values() if suite.takes(kind)]
    if wanted := [kind for kind in taken if kind in named]:
        return wanted
    if settings.kinds and set(settings.kinds).isdisjoint(suite.drawing.requests):
        raise InputError(f"the suite {suite.name} has none of these kinds; name one of its own with --kind")
    if most and not any(kind.name in kinds() for kind in taken):
        raise InputError(
            f"the suite {suite.job} cannot run on the network {suite.network}: no fault suits both"
        )
    return [kind for kind in taken if kind.name in kinds()]


def kinds_for(suite: Suite, settings: DrawSettings, named: Sequence[Kind]) -> list[Kind]:
    """Those that the suite draws from: the ones in `named`, or else all of its own but what is left out."""
    wanted = _wanted_kinds(suite, settings, named)
    kept = [kind for kind in wanted if kind.name not in settings.without]
    requests = set(suite.drawing.requests)
    if (wanted and not kept) or (requests and requests.issubset(settings.without)):
        raise InputError(f"--without leaves the suite {suite.name} nothing to draw")
    return kept
