"""`codex:MODEL`."""

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Literal

from arena.agents.own_prices import OwnPrices
from arena.errors import InputError
from arena.extras import needs_extra
from arena.programs.jail import HOME, Launch
from arena.programs.preset import CALL_SECONDS, HOW, Events, Preset
from arena.protocol import Usage

_KEYS = "CODEX_API_KEY", "OPENAI_API_KEY"
_OPENAI = "https://api.openai.com/v1"
_THE_MODELS_DOING = re.compile(r"reason: (max_output_tokens|content_filter)")
_OFF = """
    apps browser_use computer_use goals hooks image_generation memories plugins shell_snapshot
    shell_tool sleep_tool tool_suggest unified_exec view_image
"""


class Options(OwnPrices):
    reasoning: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None


class _Events(Events):
    def __init__(self, cost: Callable[[int, int, int], float | None]) -> None:
        super().__init__()
        self._cost = cost

    def overhear(self, line: bytes) -> None:
        self.turns += b"codex_core::tools::router" in line  # a call that it refuses makes no event

    def note(self, event: dict[str, Any]) -> None:
        if event["type"] == "error":
            self.failure = str(event["message"])
        elif event["type"] == "item.completed" and event["item"]["type"] != "error":
            self.failure = None
            self.turns += event["item"]["type"] == "mcp_tool_call"
        elif event["type"] == "turn.failed":
            message = str(event["error"]["message"])
            self.has_ended, self.failure = True, None if _THE_MODELS_DOING.search(message) else message
        elif event["type"] == "turn.completed":
            self.has_ended, self.failure, used = True, None, event["usage"]
            read, written = used["input_tokens"], used["output_tokens"]
            if read:  # no request is empty, so a server that counts none has not counted
                cost = self._cost(read, used["cached_input_tokens"], written)
                self.usage = Usage(input_tokens=read, output_tokens=written, cost=cost)


class Codex(Preset[Options]):
    scheme, program, package, options_type = "codex", "codex", "@openai/codex", Options

    def __init__(self, model: str, options: Mapping[str, object]) -> None:
        super().__init__(model, options)
        self._url = os.environ.get("OPENAI_BASE_URL") or _OPENAI
        self._key = next(filter(None, map(os.environ.get, _KEYS)), None)
        if not self._key:
            raise InputError(f"{self.name} cannot use the login in your home; set {' or '.join(_KEYS)}")
        self.priced = self._cost(1000, 0, 1000) is not None

    def _cost(self, read: int, cached: int, written: int) -> float | None:
        if (own := self.options.own_cost(read, written)) is not None:
            return own
        with needs_extra("mcp", "the agent codex:"):
            import genai_prices
        used = genai_prices.Usage(input_tokens=read, cache_read_tokens=cached, output_tokens=written)
        with suppress(LookupError, ValueError):
            return (
                float(genai_prices.calc_price(used, self.model, provider_api_url=self._url).total_price)
                or None
            )
        return None

    def _config(self, url: str) -> str:
        settings = {
            "model": self.model,
            "model_reasoning_effort": self.options.reasoning,
            "openai_base_url": self._url,
            "approval_policy": "never",
            "agents.enabled": False,
            "web_search": "disabled",
            "check_for_update_on_startup": False,
            "analytics.enabled": False,
            "tool_output_token_limit": 2**20,  # or it cuts the middle out of a later stage's brief
            "mcp_servers.arena.url": url,
            "mcp_servers.arena.required": True,
            # Or the model must search for the tools, or call them from scripts whose output is cut.
            "mcp_servers.arena.omit_tools_from": ["deferred", "code_mode"],
            "mcp_servers.arena.default_tools_approval_mode": "approve",
            "mcp_servers.arena.startup_timeout_sec": 120,
            "mcp_servers.arena.tool_timeout_sec": CALL_SECONDS,
            **{f"features.{name}": False for name in _OFF.split()},
        }
        return "".join(
            f"{key} = {json.dumps(value)}\n" for key, value in settings.items() if value is not None
        )

    def launch(self, brief: str, url: str) -> Launch:
        words = [str(self.path), "exec", "--json", "--skip-git-repo-check", "--ephemeral", "-"]
        variables = {"CODEX_HOME": f"{HOME}/.codex", "CODEX_API_KEY": str(self._key)}
        return Launch(words, variables, {f"{HOME}/.codex/config.toml": self._config(url)}, brief + HOW)

    def reader(self) -> Events:
        return _Events(self._cost)
