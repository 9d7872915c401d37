"""The `arena` command: parse, call, print. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from arena import parallel
from arena.cli import (
    audit,
    compare,
    debate,
    draw,
    export,
    inventory,
    leaderboard,
    learn,
    play,
    report,
    run,
    serve_a2a,
    serve_mcp,
    serve_openenv,
    show,
    tasks,
)
from arena.cli.console import one_line
from arena.errors import ArenaError, InputError

app = typer.Typer(
    help="Measure whether an agent can be trusted to troubleshoot a live network.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(run.run)
app.command()(tasks.generate)
app.command()(tasks.verify)
app.command()(tasks.baselines)
app.command()(learn.learn)
app.command()(draw.draw)
app.command()(draw.schema)
app.command()(report.report)
app.command()(compare.compare)
app.command()(leaderboard.table)
app.command()(leaderboard.leaderboard)
app.command()(show.show)
app.command()(export.export)
app.command()(audit.replay)
app.command()(audit.regrade)
app.command()(audit.calibrate)
app.command()(play.play)
app.command()(debate.debate)
serve = typer.Typer(help="Run a server through which other programs use the arena.", rich_markup_mode=None)
serve.command()(serve_a2a.a2a)
serve.command()(serve_mcp.mcp)
serve.command()(serve_openenv.openenv)
app.add_typer(serve, name="serve")
app.command("list")(inventory.list_)
app.command()(inventory.doctor)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        from arena.store.commit import commit

        print(f"netfault-arena {version('netfault-arena')} (commit {commit() or 'unknown'})")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and the commit.")
    ] = False,
) -> None:
    pass


def _stop(message: str, code: int) -> NoReturn:
    print(f"arena: {one_line(message)}", file=sys.stderr, flush=True)
    if parallel.is_busy():
        # Python's own shutdown aborts the process if it has to end a thread that is inside Rust code.
        atexit._run_exitfuncs()
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(code)
    sys.exit(code)


def main() -> NoReturn:
    # Imports and plots make many objects that last, which the usual 700 has scanned again and again.
    gc.set_threshold(20_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name must not cost the table
    try:
        code = app(args=sys.argv[1:] or ["--help"], prog_name="arena", standalone_mode=False)
        sys.stdout.flush()
    except ArenaError as error:
        _stop(str(error), 2 if isinstance(error, InputError) else 1)
    except (KeyboardInterrupt, typer.Abort):
        code = 130
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    except Exception as error:
        # A usage error. Its class is click's or typer's own, depending on typer's version.
        if hasattr(error, "format_message"):
            _stop(f"{error.format_message().rstrip('.')} (see --help)", 2)
        raise
    if code == 130:
        _stop("interrupted", 130)
    sys.exit(code or 0)
