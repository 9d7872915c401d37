"""`claude-code:MODEL`."""

import os
from collections.abc import Mapping
from typing import Any, Literal

from arena.errors import InputError
from arena.programs.jail import CONFIG, HOME, Launch
from arena.programs.preset import CALL_SECONDS, HOW, Events, Preset
from arena.protocol import Frozen, Usage

_WAYS_IN = """
    ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN ANTHROPIC_AUTH_TOKEN
    CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX CLAUDE_CODE_USE_FOUNDRY
"""
_INPUT = "inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"


class Options(Frozen):
    reasoning: Literal["low", "medium", "high", "xhigh", "max"] | None = None


class _Events(Events):
    _has_tools = True
    _is_the_models_doing = False

    def note(self, event: dict[str, Any]) -> None:
        if event["type"] == "assistant":  # it reports these two as errors of the API
            is_refusal = event["message"].get("stop_reason") == "refusal"
            is_long = event.get("error") == "max_output_tokens" and "context window" not in str(event)
            self._is_the_models_doing, self.failure = is_refusal or is_long, None
        elif event["type"] == "user":  # the result of a call, or a prod
            self.turns += 1
        elif event["type"] == "result":
            self._note_result(event)
        elif event.get("subtype") == "api_retry":
            self.failure = f"the provider failed ({event['error']}, HTTP {event['error_status']})"
        elif event.get("subtype") == "init":
            self._has_tools = not any(each["status"] == "failed" for each in event["mcp_servers"])

    def _note_result(self, event: dict[str, Any]) -> None:
        self.has_ended, self.failure = True, None
        if not self._has_tools:
            self.failure = "Claude Code could not connect to the arena's tools"
        elif event["is_error"] and not self._is_the_models_doing:
            self.failure = str(event.get("result") or event["subtype"])
        models = event["modelUsage"].values()
        is_guessed = any(each.get("costBasis") == "unknown" for each in models)  # at another model's price
        self.usage = Usage(
            input_tokens=sum(each[key] for each in models for key in _INPUT),
            output_tokens=sum(each["outputTokens"] for each in models),
            cost=None if is_guessed else event["total_cost_usd"],
        )


class ClaudeCode(Preset[Options]):
    scheme, program, package, options_type = "claude-code", "claude", "@anthropic-ai/claude-code", Options
    priced = True

    def __init__(self, model: str, options: Mapping[str, object]) -> None:
        super().__init__(model, options)
        if not any(map(os.environ.get, _WAYS_IN.split())):
            raise InputError(
                f"{self.name} cannot use the login in your home; set ANTHROPIC_API_KEY, or "
                "CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`"
            )

    def launch(self, brief: str, url: str) -> Launch:
        words = [str(self.path), "--print", "--output-format", "stream-json", "--verbose"]
        words += ["--model", self.model, "--tools", ""]
        words += ["--mcp-config", CONFIG, "--strict-mcp-config", "--allowedTools", "mcp__arena"]
        words += ["--disable-slash-commands", "--no-session-persistence"]
        words += ["--effort", self.options.reasoning] if self.options.reasoning else []
        variables = {
            "CLAUDE_CONFIG_DIR": f"{HOME}/.claude",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",  # updates too, so that a run has one version
            "MCP_TOOL_TIMEOUT": str(CALL_SECONDS * 1000),
        }
        return Launch(words, variables, stdin=brief + HOW)

    def reader(self) -> Events:
        return _Events()
