"""The program: it lists the commands, and turns bad input into one line and a non-zero exit."""

import atexit
import gc
import io
import os
import sys
import threading
from importlib import import_module

import typer

from ntm_probe.cli.options import echoing
from ntm_probe.errors import ProbeError

#: Each is the function of that name, in the module of that name. A module imports libraries only when its command runs.
COMMANDS = [
    "record",
    "settings",
    "summary",
    "show",
    "evaluate",
    "ablate",
    "patch",
    "test",
    "decompile",
    "compare",
    "report",
    "check",
]
INTERRUPTED = 130  # By Ctrl-C.

app = typer.Typer(
    help="Find out what a Neural Turing Machine has really learned. Start with: ntm_probe record copy --seeds 10",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help would double the time to start.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
app.callback()(lambda: None)
for _name in COMMANDS:
    app.command()(getattr(import_module(f"ntm_probe.cli.{_name}"), _name))


def main(arguments: list[str] | None = None) -> None:
    """Runs one command and exits."""
    if arguments is None:  # The process is ours. Searching the libraries' objects for garbage would take it a second.
        arguments = sys.argv[1:]
        gc.set_threshold(10_000)
        atexit.register(gc.freeze)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # Windows would write a file in a local encoding, which has no γ.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        with echoing():
            code = app(arguments or ["--help"], prog_name="ntm_probe", standalone_mode=False)
    except MemoryError as error:  # The estimates are rough, and other programs take memory too.
        print(f"error: out of memory. {error}".strip(), file=sys.stderr)
        sys.exit(1)
    except (ProbeError, OSError, typer.TyperException) as error:
        message = error.format_message() if isinstance(error, typer.TyperException) else str(error)
        print("error:", " ".join(message.splitlines()), file=sys.stderr)
        sys.exit(1 if isinstance(error, OSError) else 2)
    if code == INTERRUPTED and any(thread.name.startswith("analysis") for thread in threading.enumerate()):
        os._exit(code)  # Python would wait for them to finish their seeds, which may take hours.
    sys.exit(code)
