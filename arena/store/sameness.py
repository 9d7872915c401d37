"""What a run folder proves about who played. Two runs' agents are one only if that proof is the same."""

import hashlib
from collections.abc import Hashable, Set
from typing import NamedTuple

from arena.store.reader import StoredAgent, StoredRun
from arena.usercode.fingerprint import ENVIRONMENT, SCRIPTS

TIMELESS = ("noop", "oracle")  # one does nothing, and the other what its task says
BASELINES = ("random", "blunt", "rewrite", "expert")  # they change with the arena
# Their operators choose what a model's name means. On any other server, the user does.
HOSTED = ("openai", "openai-responses", "anthropic", "google", "openrouter", "bedrock")
DATA = "data files or libraries"
_PRESETS = ("claude-code", "codex")
_NO_FILE = hashlib.sha256().hexdigest()[:16]


class Proof(NamedTuple):
    """Each fact is under the words for it in a note."""

    facts: dict[str, Hashable]
    doubt: str | None = None  # why even equal facts would not show one agent

    def matches(self, other: "Proof") -> bool:
        return not self.doubt and self == other


def _of_the_arena(run: StoredRun, facts: dict[str, Hashable]) -> Proof:
    """For an agent whose code, or whose prompt and loop, are the arena's own."""
    versions = run.header.table("versions")
    version, commit = versions.get("netfault-arena"), str(versions.get("commit") or "")
    facts = facts | {"arena version": (str(version), commit)}
    if not version:
        return Proof(facts, "the arena's version was not recorded")
    return Proof(facts, "the arena had uncommitted changes" if commit.endswith("dirty") else None)


def _of_a_model(run: StoredRun, agent: StoredAgent, facts: dict[str, Hashable]) -> Proof:
    scheme, _, model = agent.spec.partition(":")
    if scheme == "llm" and ("base_url" in agent.options or model.partition("/")[0] not in HOSTED):
        return Proof(facts, "the server may have had another model under that name")
    # Such as `sonnet`, `openrouter/auto` and `gemini-flash-latest`.
    if "latest" in model or not any(map(str.isdigit, model)):
        return Proof(facts, "the model's name has no version, and may have moved to another")
    return _of_the_arena(run, facts)


def _of_files(agent: StoredAgent, facts: dict[str, Hashable]) -> Proof:
    modules = agent.modules
    listed = sorted((modules or {}).items())
    code = [each for each in listed if each[0] == "." or each[0].endswith((".py", *SCRIPTS))]
    facts = facts | {"files": (agent.digest, tuple(code))}
    if data := tuple(each for each in listed if each not in code):
        facts[DATA] = data
    if not agent.digest or (modules is None and not agent.spec.startswith("script:")):
        return Proof(facts, "not all of the agent's files were recorded")
    if agent.digest == _NO_FILE and not modules:
        return Proof(facts, "an installed program may have changed")
    return Proof(facts)


def proof_of(run: StoredRun, agent: StoredAgent, program_versions: Set[str]) -> Proof:
    """`program_versions` are those that its records name. A kind of agent not listed here proves nothing."""
    given = agent.identity
    spec, template = given.pop("the spec"), given.pop("the file")
    scheme = agent.spec.partition(":")[0]
    facts: dict[str, Hashable] = {"spec": (scheme, spec), "options": tuple(sorted(given.items()))}
    if ENVIRONMENT.keys() <= (agent.modules or {}).keys():
        return Proof(facts, "the environment, which is not recorded, may have made it another")
    if agent.spec in TIMELESS:
        return Proof(facts)
    if agent.spec in BASELINES:
        return _of_the_arena(run, facts)
    if scheme in ("script", "python", "exec"):
        return _of_files(agent, facts)
    if scheme == "llm":
        return _of_a_model(run, agent, facts | ({"template": template} if template else {}))
    if scheme in _PRESETS:
        facts |= {"program version": frozenset(program_versions)}
        if len(program_versions) != 1:
            return Proof(facts, "no single version of the program was recorded")
        return _of_a_model(run, agent, facts)
    if scheme == "a2a":
        return Proof(facts, "another agent may have answered at that URL")
    return Proof(facts, "the runs do not record who played")
