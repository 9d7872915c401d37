import stored
from rig import job_task

from arena.protocol import Usage
from arena.runner.resume import progress
from arena.scoring.record import Turn
from arena.store.reader import StoredRun


def test_what_was_spent_includes_the_replies_that_closed_a_chains_stages(tmp_path):
    record = stored.chain("a", "sssss")
    stages = [stage.model_copy(update={"closing": Turn(usage=Usage(cost=0.25))}) for stage in record.stages]
    stored.write(tmp_path / "run", [job_task("chain")], [record.model_copy(update={"stages": tuple(stages)})])
    assert progress(StoredRun(tmp_path / "run")).spent == 1.25
