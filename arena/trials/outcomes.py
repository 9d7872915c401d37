"""Tries trials, and says which rule each failure breaks."""

from collections.abc import Sequence

from arena.lab.client import Lab
from arena.scoring.record import Rule
from arena.topologies.model.network import Network
from arena.topologies.model.trials import Outcome, Reach, Trial


def broken_rule(trial: Trial, outcome: Outcome, plan: Network) -> Rule | None:
    if trial.expected == "blocked":
        return "policy" if outcome.reach or outcome.held_back else None
    if outcome.reach != Reach.ANSWERED:
        return "failover" if trial.cut else "names" if trial.is_by_name else "traffic"
    if trial.seen_as and (
        trial.seen_as != outcome.seen_as or outcome.sent_from not in (None, plan[trial.src].ip)
    ):
        return "addresses"
    return "switching" if outcome.overheard else None


def starts_well(trial: Trial, outcome: Outcome) -> bool:
    """Whether its first packet fares as on the healthy network, whatever becomes of the answer."""
    return bool(outcome.reach) == (trial.expected == "reachable") and trial.seen_as in (None, outcome.seen_as)


def is_slow(trial: Trial, plan: Network) -> bool:
    """Protocols must converge round a cable first, so these are left for last."""
    return bool(trial.cut and plan.converges)


def failures(lab: Lab, trials: Sequence[Trial], plan: Network, slow: bool = False) -> dict[int, Rule]:
    """By their positions. Of the slow trials, or else of the others."""
    numbers = [number for number, trial in enumerate(trials) if is_slow(trial, plan) == slow]
    outcomes = lab.audit([trials[number] for number in numbers]) if numbers else []
    rules = (broken_rule(trials[n], outcome, plan) for n, outcome in zip(numbers, outcomes, strict=True))
    return {number: rule for number, rule in zip(numbers, rules, strict=True) if rule}


def passed(lab: Lab, trials: Sequence[Trial], plan: Network) -> list[Trial]:
    """On a healthy network. Each then knows the address from which it should seem to come."""
    kept = []
    for trial, outcome in zip(trials, lab.audit(trials) if trials else [], strict=True):
        if not broken_rule(trial, outcome, plan):
            is_known = (
                not trial.ipv6
                and outcome.sent_from == plan[trial.src].ip
                and trial.expected == "reachable"
                and not trial.cut
            )
            kept.append(trial._replace(seen_as=outcome.seen_as) if is_known else trial)
    return kept
