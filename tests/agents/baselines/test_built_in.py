"""The built-in agents and scripts, in work that is no plain repair."""

import json

import pytest
from rig import job_task

from arena.errors import InputError
from arena.jobs import JOBS
from arena.protocol import Command, Finish, Observation
from arena.runner import agent_specs, play
from arena.runner.settings import AgentSpec
from arena.settings import EpisodeSettings

BASELINES = ["random", "blunt", "rewrite", "expert"]


def loaded(spec):
    return agent_specs.load_agents([AgentSpec.parse(spec)], 60)[0]


def moves(agent, first_step, **seen):
    found = [agent.act(Observation(step=first_step, **seen))]
    while isinstance(found[-1], Command) and len(found) < 100:
        found.append(agent.act(Observation(step=first_step + len(found), **seen)))
    return found


@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_plays_each_stage_as_if_it_were_the_first(name):
    task, make = job_task("chain"), loaded(name).make
    veteran, taken = make(task), 0
    for number in range(2):
        brief, inventory = JOBS["chain"](task, EpisodeSettings(observe="complaint")).briefing(number)
        played = moves(veteran, taken, brief=brief, inventory=inventory, stage=number + 1)
        assert played == moves(make(task), 0, brief=brief, inventory=inventory)
        assert len(played) > 1
        assert isinstance(played[-1], Finish)
        taken += len(played) - 1


@pytest.mark.opt_in
@pytest.mark.parametrize("job", sorted(JOBS.keys() - {"repair"}))
@pytest.mark.parametrize("name", BASELINES)
def test_a_baseline_finishes_every_job_without_a_step_limit(name, job):
    record = play.play(play.Match(job_task(job), loaded(name)), EpisodeSettings(max_steps=0))
    assert (record.ending, record.error) == ("finished", None)


def test_the_oracle_keeps_to_the_stages_when_the_arena_closes_them():
    record = play.play(play.Match(job_task("chain"), loaded("oracle")), EpisodeSettings(stop_on_fix=True))
    assert (record.outcome, [stage.ending for stage in record.stages]) == ("success", ["fixed"] * 5)


@pytest.mark.parametrize(
    "line", [{"claim": "done"}, {"answer": "healthy"}, {"claim": "fixed", "machine": "r1", "command": "true"}]
)
def test_a_script_with_a_bad_finish_is_refused_with_both_forms(line, tmp_path):
    (tmp_path / "moves.jsonl").write_text(json.dumps(line))
    with pytest.raises(InputError, match=r'a line is \{"machine".* or \{"claim"'):
        loaded(f"script:{tmp_path}/moves.jsonl")
