"""The `metaqa` command, and how every command ends."""

import argparse
import importlib
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from metaqa import __version__
from metaqa.errors import AS_FLAGS, DivergedError, StoppedError, UserError, printable
from metaqa.extras import naming_extras
from runners.help import EXAMPLES

COMMANDS = {
    "meta": "meta-train a reader",
    "multitask": "train the multi-task baseline",
    "finetune": "adapt a reader to a few labelled questions",
    "episodes": "adapt to many draws of a few labels a task, and score the rest",
    "predict": "answer the questions in a file",
    "ask": "answer questions from a folder of documents",
    "extract": "fill a table from documents, and learn its columns from filled rows",
    "review": "check and correct that table on a local page",
    "suggest": "pick the questions to label next",
    "evaluate": "score a model or a predictions file, and show its errors",
    "export": "write an ONNX reader, which answers without torch",
    "data": "check, convert, split, augment or download data",
    "study": "run a grid of experiments, and report on it",
}


def guarded(command: Callable[[Sequence[str]], None], argv: Sequence[str] | None = None) -> int:
    """Run a command and give its exit status. Foreseen failures get one message."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages: far fewer page faults a step
    if isinstance(sys.stdout, io.TextIOWrapper):  # a user's text may not fit the console's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableLines())
    loggers = [logging.getLogger(package) for package in ("metaqa", "tasks", "runners")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    as_flags = AS_FLAGS.set(True)
    try:
        with _stopping_as_on_ctrl_c(), naming_extras():
            command(sys.argv[1:] if argv is None else argv)
    except (UserError, OSError) as error:
        return _fail(f"error: {error}", 2)
    except DivergedError as error:
        return _fail(f"error: {error}", 1)
    except (StoppedError, KeyboardInterrupt) as stop:
        return _fail(str(stop) or "interrupted", 130)
    finally:
        AS_FLAGS.reset(as_flags)
        for logger in loggers:
            logger.removeHandler(handler)
    return 0


class _PrintableLines(logging.Formatter):
    """A message is one line. A traceback keeps its own lines."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return "\n".join(map(printable, super().format(record).split("\n")))


@contextmanager
def _stopping_as_on_ctrl_c() -> Iterator[None]:
    """SIGTERM, or a closed terminal, unwinds the command, which removes its temporary files."""

    def stop(*_: object) -> None:
        if not isinstance(sys.exception(), KeyboardInterrupt):  # a repeat must not cut that short
            raise KeyboardInterrupt

    numbers = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    previous = {
        number: signal.signal(number, stop)
        for number in numbers
        if threading.current_thread() is threading.main_thread()
        and signal.getsignal(number) not in (signal.SIG_IGN, None)  # as under nohup
    }
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _fail(message: str, status: int) -> int:
    print(printable(message), file=sys.stderr)
    return status


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(
        "metaqa",
        usage="metaqa COMMAND [FLAGS]",
        description=f"example: metaqa finetune {EXAMPLES['finetune']}\n\ncommands:\n"
        + "\n".join(f"  {name:<10} {does}" for name, does in COMMANDS.items()),
        epilog="`metaqa COMMAND --help` gives its main flags, and `--help-all` every one.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("command", choices=COMMANDS, help=argparse.SUPPRESS)
    if not argv or argv[0] == "--help-all":
        parser.print_help()
        return 0
    command = parser.parse_args(argv[:1]).command
    return guarded(importlib.import_module(f"runners.{command}").main, argv[1:])
