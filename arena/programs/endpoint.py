"""Where one episode's program calls: MCP, and the routes of the commands `on` and `finish`."""

import asyncio
import json
import queue
import secrets
import threading
from concurrent.futures import Future
from importlib.resources import files
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from arena.programs.jail import BIN, CONFIG
from arena.protocol import Observation
from arena.protocol.render import narrate, narrate_all
from arena.transport import http, mcp

NOT_RUN = 125  # the exit code of a command that the arena did not take
_TIMED_OUT = 124
_OVER = "The episode is over, and nothing more can be done. Stop now."
_LATE = "Nothing was done, since the stage had closed. The call that closed it has the next brief."
_INSTRUCTIONS = (
    "Operate one live network, which can be reached only through these tools. Do what the brief asks with "
    "run_command, and call finish. In a task of several stages, finish returns the next stage's brief."
)
_SCRIPT = files(__package__).joinpath("commands/on").read_text(encoding="utf-8")


class Result(NamedTuple):
    before: Observation
    after: Observation
    is_late: bool = False  # its stage closed while it waited

    @property
    def was_a_step(self) -> bool:
        return self.after.step > self.before.step

    @property
    def was_refused(self) -> bool:
        return self.was_a_step and self.after.exit_code is None


class Call(NamedTuple):
    action: mcp.Arguments | None  # None only asks for the brief
    result: Future[Result | None]  # None if the episode was over


def _for_a_model(result: Result | None, is_action: bool) -> mcp.Answer:
    if not result:
        return mcp.Answer(_OVER, is_error=True)
    seen = result.after
    if result.is_late and is_action:
        return mcp.Answer(_LATE, is_error=True)
    if not is_action or seen.notice:
        return mcp.Answer(narrate_all(seen), result.was_refused)
    step = [narrate(seen.model_copy(update={"done": False}))] if result.was_a_step else []
    return mcp.Answer("\n\n".join([*step, *[_OVER] * seen.done]), result.was_refused)


def _for_a_shell(result: Result | None, is_finish: bool) -> tuple[int, str, str]:
    """The exit code, standard output and standard error."""
    if not result:
        return NOT_RUN, "", _OVER
    seen = result.after
    if result.was_refused or result.is_late or (not is_finish and not result.was_a_step):
        return NOT_RUN, "", _for_a_model(result, True).text
    if is_finish:
        return (0, narrate_all(seen) + "\n", "") if seen.notice else (0, "", _OVER)
    rest = seen.model_copy(update={"exit_code": None, "error": None, "done": False})
    state = narrate_all(rest) if seen.notice else narrate(rest) if rest.violations is not None else None
    remarks = ["The command was stopped at the time limit."] * seen.timed_out + [seen.error, state]
    code = _TIMED_OUT if seen.timed_out else seen.exit_code or 0
    return code, seen.output, "\n".join(filter(None, [*remarks, _OVER * seen.done]))


class Endpoint:
    """On loopback, behind a secret path, since every other episode's program can reach the port."""

    def __init__(self) -> None:
        self.calls: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self._listener, self._stop, secret = http.Listener(), threading.Event(), secrets.token_hex(16)
        self.url = f"{self._listener.url}/{secret}/mcp"
        served = mcp.server(_INSTRUCTIONS, [mcp.GET_BRIEF, mcp.RUN_COMMAND, mcp.FINISH], self._tool)
        app = mcp.http_app(served, f"/{secret}/mcp")
        for name in ("on", "finish"):
            app.add_route(f"/{secret}/{name}", self._command, ["POST"])
        guarded = http.Guard(app, self._listener, None)
        threading.Thread(target=http.serve, args=(guarded, self._listener, self._stop), daemon=True).start()

    @property
    def variables(self) -> dict[str, str]:
        return {"ARENA_MCP_URL": self.url, "ARENA_MCP_CONFIG": CONFIG}

    @property
    def files(self) -> dict[str, str]:
        config = {"mcpServers": {"arena": {"type": "http", "url": self.url}}}
        script = _SCRIPT.replace("@URL@", self.url)  # so that it works in an empty environment too
        return {CONFIG: json.dumps(config), f"{BIN}/on": script, f"{BIN}/finish": script}

    async def _ask(self, action: mcp.Arguments | None) -> Result | None:
        call = Call(action, Future())
        call.result.set_running_or_notify_cancel()  # a call that its client gives up on still counts
        self.calls.put(call)
        return await asyncio.wrap_future(call.result)

    async def _tool(self, name: str, arguments: mcp.Arguments) -> mcp.Answer:
        is_action = name != mcp.GET_BRIEF.name
        return _for_a_model(await self._ask(arguments if is_action else None), is_action)

    async def _command(self, request: Request) -> Response:
        first, _, rest = (await request.body()).decode(errors="surrogateescape").partition("\0")
        is_finish = request.url.path.endswith("/finish")
        action = (
            {"claim": first, "answer": rest or None} if is_finish else {"machine": first, "command": rest}
        )
        code, *texts = _for_a_shell(await self._ask(action), is_finish)
        output, remarks = (text.replace("\0", "").encode(errors="replace") for text in texts)
        headers = {"x-exit-code": str(code), "x-output-bytes": str(len(output))}
        return Response(output + remarks + b"\n" * bool(remarks), headers=headers)

    def close(self) -> None:
        """It does not wait for the server, which closes the port."""
        self._stop.set()
