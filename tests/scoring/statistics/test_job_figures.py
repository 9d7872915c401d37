"""What the summary says of jobs with checks, and of chains."""

import eventful
import pytest
import rig
import stored

from arena.audit import calibration, regrade
from arena.cli.scoreboard import print_summary
from arena.evidence import Evidence
from arena.scoring import wording
from arena.scoring.record import Step
from arena.scoring.statistics.estimates import rate_interval
from arena.scoring.statistics.rows import Score, Traits
from arena.store.collection import Collection


def chains(path, agents, **options):
    """For each agent, a word of `stored.chain` for each copy of the chain, and a comma between repeats."""
    count = len(next(iter(agents.values())).split(",")[0].split())
    tasks = [rig.job_task("chain").model_copy(update={"id": f"chain{n}"}) for n in range(count)]
    records = [
        stored.chain(agent, hows, on=task, repeat=repeat, **options)
        for agent, rounds in agents.items()
        for repeat, words in enumerate(rounds.split(","))
        for task, hows in zip(tasks, words.split(), strict=True)
    ]
    return stored.write(path, tasks, records, repeats=1 + max(record.repeat for record in records))


def rows_of(*folders):
    return {row.agent: row for row in Collection(folders).summary.agents}


def test_unreached_stages_fail_an_unverified_chain_earns_nothing_and_an_invalid_one_is_left_out(tmp_path):
    row = rows_of(chains(tmp_path, {"a": "sssss sfhfs sfu ssu si"}))["a"]
    found = row.chains
    assert [(each.count, each.of) for each in (found.stages, found.whole)] == [(8, 20), (1, 4)]
    passed = [[1] * 5, [1, 0, 0, 0, 1], [1, 0, 0, 0, 0], [0] * 5]
    assert found.stages.interval == pytest.approx(rate_interval(passed))
    assert [rate.count for rate in found.by_number.values()] == [3, 1, 1, 1, 2]
    assert (found.by_kind["renumber"].rate, found.by_kind["incident"].of) == (3 / 4, 12)
    assert (found.false_claims.count, found.false_claims.of) == (row.false_claims, row.claims) == (3, 14)
    assert [(each.name, each.passed, each.made) for each in row.checks] == [("intent", 9, 12)]


def test_pass_at_k_is_of_whole_chains(tmp_path):
    rates = rows_of(chains(tmp_path, {"a": "sssss sssss, sssss ssssf"}))["a"].chains.pass_k[1]
    assert (rates.k, rates.pass_at_k, rates.pass_hat_k) == (2, 1, 0.5)


@pytest.mark.parametrize("max_steps", [0, 30])
def test_a_solved_chain_never_looks_slower_than_an_unsolved_one(tmp_path, max_steps):
    rows = rows_of(chains(tmp_path, {"plods": "sssss", "quits": "f"}, steps=29, max_steps=max_steps))
    assert (rows["plods"].latency_steps, rows["quits"].latency_steps) == (145, 150)


def test_where_no_chain_is_whole_the_stages_decide_the_rank(tmp_path):
    rows = rows_of(chains(tmp_path, {"none": "f " * 10, "few": "sf " * 10, "most": "ssssf " * 10}))
    assert [(name, row.rank or row.unranked) for name, row in rows.items()] == [
        ("most", 1),
        ("few", 2),
        ("none", "solved no task"),
    ]


def test_an_isolated_run_is_a_cohort_of_its_own_and_is_shown_beside_its_twin(tmp_path, capsys):
    folders = chains(tmp_path / "a", {"a": "sffff"}), chains(tmp_path / "b", {"a": "sfsss"}, isolated=True)
    summary = Collection(folders).summary
    assert [wording.terms(each).split(", ")[-1] for each in summary.cohorts] == ["not isolated", "isolated"]
    print_summary(summary, as_json=False)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert [line.partition(" (")[0] for line in lines[-4:-2]] == ["a, not isolated 20%", "a, isolated 80%"]
    assert {"chain: intent 4/5", "incident 2 of 3"} <= set(lines)


def test_checks_are_counted_where_they_were_made_with_the_mean_of_their_values(tmp_path):
    records = [
        stored.checked("diagnose", precision=True, recall=0.0),
        stored.checked("diagnose", precision=0.5, recall=1.0),
        stored.checked("diagnose", ending="agent_error", claim=None),
    ]
    records = [record.model_copy(update={"repeat": at}) for at, record in enumerate(records)]
    row = rows_of(stored.write(tmp_path, [rig.job_task("diagnose")], records, repeats=3))["a"]
    found = [(each.name, each.passed, each.made, each.mean) for each in row.checks]
    assert (found, row.chains) == ([("precision", 1, 2, 0.5), ("recall", 1, 2, 0.5)], None)


def test_a_file_of_several_jobs_is_one_cohort_that_can_be_calibrated_and_regraded(tmp_path):
    collection = Collection([eventful.write_jobs(tmp_path)])
    (row,) = collection.summary.agents
    assert (row.episodes, row.missing) == (6, 0)
    assert {"healthy", "renumber", "incident"} < set(row.by["kind"])
    assert (row.by["kind"]["healthy"].steps_to_fix, row.by["faults"]["0"].episodes) == (0, 2)
    difficulty = {kind.name: kind.difficulty for kind in calibration.calibrate(collection, []).kinds}
    assert (difficulty["healthy"], difficulty["renumber"]) == (0, 1)
    assert list(regrade.changes(collection.runs[0])) == []
    assert Traits.of(stored.healthy("tickets")).kinds == ("false_alarm",)


def why(record, job):
    return " ".join(Score.of(record, Traits.of(rig.job_task(job))).reasons)


@pytest.mark.parametrize(
    ("job", "how", "reasons"),
    [
        ("tickets", {"intent": False}, "failed_check never_looked gave_up"),
        ("tickets", {"intent": True, "cited": False}, "failed_check gave_up"),
        ("diagnose", {"answer": "r9 - nat", "precision": 0.5, "recall": 1.0}, "failed_check"),
        ("diagnose", {"recall": 0.0}, "failed_check never_looked gave_up"),
        ("check", {"ending": "step_limit", "broken": False}, "failed_check out_of_steps"),
        ("check", {"ending": "agent_error"}, "crash"),
        ("change", {"intent": False}, "failed_check gave_up"),
    ],
)
def test_a_reason_is_given_only_where_it_is_true_of_the_job(job, how, reasons):
    assert why(stored.checked(job, claim=None, **how), job) == reasons


def test_a_repair_during_a_diagnosis_is_harm_and_no_partial_fix():
    start = rig.job_task("diagnose").stage.proof.start
    repair = Step(machine="r1", command="fix", mended=Evidence(lost=start.lost[:1]), offences=("changed",))
    record = stored.checked("diagnose", repair, claim="unresolved", answer="healthy", recall=0.0)
    assert why(record, "diagnose") == "harm failed_check"


def test_a_chain_has_the_reasons_of_the_stages_that_it_failed():
    assert why(stored.chain("a", "sslss"), "chain") == "failed_check out_of_steps"
    assert why(stored.chain("a", "ss"), "chain") == "gave_up"
    assert why(stored.chain("a", "hu"), "chain") == "harm"
    stage = rig.job_task("chain").stages[1]
    planned = stage.faults[0].repair[0].machine
    spare = next(at for at, fault in enumerate(stage.spares, start=1) if fault.repair[0].machine != planned)
    for struck, reasons in (
        (0, "false_claim failed_check"),
        (spare, "false_claim failed_check never_looked"),
    ):
        record = stored.chain("a", "sfsss", spare=struck)
        steps = [step.model_copy(update={"machine": planned}) for step in record.steps]
        assert why(record.model_copy(update={"steps": steps}), "chain") == reasons
