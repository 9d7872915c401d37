import pytest
import stored

from arena.runner.settings import RunSettings
from arena.runner.task_source import source_of

USUAL, LONG = stored.task(0), stored.task(1).model_copy(update={"max_steps": 70})


@pytest.mark.parametrize(("shard", "limit"), [(None, None), ("1/2", 70)])
def test_a_task_that_is_not_played_sets_the_step_limit_only_of_a_shard(shard, limit, tmp_path):
    (file := tmp_path / "tasks.jsonl").write_text(f"{USUAL.to_json()}\n{LONG.to_json()}\n")
    source = source_of(RunSettings(task_file=file, shard=shard), 20)
    assert source.step_limit([USUAL]) == limit
    assert source.step_limit([USUAL, LONG]) == 70
