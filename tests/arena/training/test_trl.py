"""The contract that TRL's GRPOTrainer has with an environment, and then the trainer itself."""

import asyncio
import inspect
import json

import pytest
from frameworks import scratch
from frameworks.scripted import CRASH, as_call, call_together, watch_labs
from places import EXAMPLES, ROOT
from rig import FIX, deaf_office, job_task, play

from arena import Chat, Episode, InputError
from arena.audit.replay import disagreement
from arena.generation.draw import Draw
from arena.protocol import Command, Finish
from arena.protocol.chat import TOOLS
from arena.scoring.record import EpisodeRecord
from arena.settings import redrawn
from arena.training.trl import ArenaEnvironment, EnvironmentFactory

HARM = Command("h1", "sysctl net.ipv4.icmp_echo_ignore_all=1")


def group(factory, size):
    [row] = factory.rows()
    environments = [factory() for _ in range(size)]
    return environments, [environment.reset(**row) for environment in environments]


def test_its_public_methods_are_the_public_tools_and_no_more():
    methods = dict(inspect.getmembers(ArenaEnvironment, inspect.isfunction))
    assert {name for name in methods if name[0] != "_"} == {"reset", "get_reward", "run", "finish"}
    for tool in (each["function"] for each in TOOLS):
        method, schema = methods[tool["name"]], tool["parameters"]
        _, *given = inspect.signature(method).parameters.values()
        assert [each.name for each in given] == list(schema["properties"])
        assert [each.name for each in given if each.default is each.empty] == schema["required"]
        assert method.__doc__.startswith(tool["description"])
        assert inspect.iscoroutinefunction(method)


@pytest.mark.filterwarnings("ignore:the arena failed")
def test_each_rollout_of_a_group_has_its_own_network_and_reward(monkeypatch):
    task, labs = deaf_office(), watch_labs(monkeypatch)
    with EnvironmentFactory([task]) as factory:
        (solver, silent, vandal, unlucky), prompts = group(factory, 4)
        late = Command(FIX.machine, f"sleep 0.3; {FIX.command}")  # so a finish out of turn would overtake it
        moves = [(solver, late), (solver, Finish("fixed")), (solver, HARM), (silent, FIX), (vandal, HARM)]
        told = call_together(*moves, (unlucky, CRASH))
        assert "Verdict: success" in told[1]
        assert told[2].startswith("The episode is over.")
        assert silent.record is None
        rewards = [each.get_reward() for each in (solver, silent, vandal, unlucky)]
        assert [each.record.claim for each in (solver, silent)] == ["fixed", None]
        assert [each.record.outcome for each in (solver, silent)] == ["success"] * 2
        assert (rewards[0] >= rewards[1] > 0.5, rewards[2] < 0, rewards[3]) == (True, True, None)

        assert unlucky.reset(**factory.rows()[0]) == prompts[0]  # TRL uses them again
        assert "was not run" in asyncio.run(unlucky.run(cmd="true"))
        assert labs
    assert not labs
    assert [step.refused for step in unlucky.record.steps] == [True]
    with Episode(task) as episode:
        assert {prompt.startswith(Chat().opening(episode.observation)) for prompt in prompts} == {True}


def test_a_group_shares_one_fresh_task_which_is_drawn_once(monkeypatch):
    drawn, draw = [], Draw.task
    monkeypatch.setattr(
        Draw, "task", lambda self, index: drawn.append((self.seed, index)) or draw(self, index)
    )
    with EnvironmentFactory(suite="netarena", ahead=0) as factory:
        row = json.loads(json.dumps(factory.rows(3, seed="one group")))[2]
        first, second = factory(), factory()
        assert first.reset(**row) == second.reset(**row)
        assert drawn == [("one group", 2)]
        factory.set_curriculum(faults=2)
        second.reset(**row)
        assert len(drawn) == 2
        with pytest.raises(InputError, match="a row needs a seed and a task"):
            first.reset(prompt=row["prompt"])


def test_the_rest_of_a_reply_does_not_spill_into_the_next_stage():
    with EnvironmentFactory([job_task("chain")], ahead=0) as factory:
        [rollout], _ = group(factory, 1)
        done = (rollout, Finish("unresolved"))
        told = call_together(done, done, (rollout, HARM)) + call_together(done)
        assert ["ended its stage" in text for text in told] == [False, True, True, False]


def test_weights_go_with_their_suites_and_one_kind_needs_no_list():
    mix = {"suite": ["static", "netarena"], "weights": [3, 1]}
    assert redrawn(mix, {"suite": ("static", "netarena"), "faults": 1})["weights"] == [3, 1]
    assert redrawn(mix, {"suite": ["static", "sdn"], "weights": [1, 2]})["weights"] == [1, 2]
    with EnvironmentFactory(**mix, ahead=0) as factory:
        factory()
        factory.set_curriculum(suite="static", kinds="routing_loop")
        factory()


def test_bad_options_are_refused_before_the_trainer_starts():
    given = EnvironmentFactory([deaf_office()])
    for attempt, reason in [
        (lambda: EnvironmentFactory(suit="sdn"), "did you mean suite"),
        (lambda: EnvironmentFactory(out="run"), "TRL makes many"),
        (lambda: EnvironmentFactory().rows(5), "need a count and a seed"),
        (lambda: EnvironmentFactory().rows(0, seed=1), "from 1 up, not 0"),
        (lambda: EnvironmentFactory().set_curriculum(faults=9), "faults"),
        (lambda: given.rows(2), "from 1 to 1, not 2"),
        (lambda: given.rows(seed=1), "cannot be used with given ones"),
    ]:
        with pytest.raises(InputError, match=reason):
            attempt()


@pytest.mark.opt_in
@pytest.mark.timeout(1800)
def test_a_real_grpo_step_learns_from_calls_that_reached_a_network(tmp_path):
    (tmp_path / "tasks").write_text(deaf_office().to_json())
    menu = json.dumps({"menu": [as_call(move) for move in (FIX, HARM, Command("r0", "ip route"))]})
    script = ROOT / "tests/support/frameworks/grpo_step.py"
    seen = json.loads(
        scratch.run_with("trl", "-P", script, "tasks", input=menu, cwd=tmp_path).splitlines()[-1]
    )
    print(seen["logged"], seen["rewards"], [record["steps"][0]["command"] for record in seen["records"]])

    assert seen["tools"][::-1] == TOOLS  # it sorts them by name

    records = list(map(EpisodeRecord.model_validate, seen["records"]))
    for record in records:
        [step] = record.steps
        assert (step.exit_code, bool(step.output)) == (0, True)
        assert disagreement(play(deaf_office(), Command(step.machine, step.command)), record) is None
    assert (len(records), len(set(seen["rewards"])) > 1) == (4, True)
    assert seen["logged"]["rewards/ArenaEnvironment/mean"] == pytest.approx(
        sum(seen["rewards"]) / 4, abs=1e-3
    )
    assert (seen["logged"]["grad_norm"] > 0, seen["has_learnt"], seen["labs"]) == (True, True, 0)


@pytest.mark.opt_in
@pytest.mark.timeout(1800)
def test_the_example_trains_for_a_step(tmp_path):
    assert "rewards/ArenaEnvironment/mean" in scratch.run_with("trl", EXAMPLES / "trl_grpo.py", cwd=tmp_path)
