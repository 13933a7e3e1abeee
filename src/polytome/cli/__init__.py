"""The command line. Results go to standard output, and messages to standard error."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from polytome.cli.startup import defer_imports
from polytome.errors import PolytomeError

FAILED = 1
MISUSED = 2
BY_SIGNAL = 128
"""Shells report a process that a signal ended by this plus the signal's number."""
INTERRUPTED = 130
PIPE_CLOSED = 141


def main() -> None:
    """Run as a process of its own."""
    # Imports make many objects and no garbage. Collecting less often, and not at exit, saves a fifth of a small fit.
    gc.set_threshold(500_000)
    # An exit, unlike the default action, removes temporary files.
    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and nohup has asked for it to be ignored.
        if hasattr(signal, name) and signal.getsignal(number := getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(BY_SIGNAL + received))
    sys.stdout = sys.stdout or io.TextIOWrapper(io.BytesIO())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # --help and --version load no numerical library at all.
    # In the app, two threads could first use a deferred module at once.
    if not all(argument.startswith("-") for argument in sys.argv[1:]) and sys.argv[1] != "app":
        defer_imports()
    status = run(sys.argv[1:])
    if status:
        # Or else Python would try again at exit to write what could not be written.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()
    sys.exit(status)


def run(arguments: Sequence[str]) -> int:
    """Run one command, and give its exit status."""
    from cyclopts import CycloptsError, UnknownOptionError

    from polytome.cli.app import build_app
    from polytome.cli.habits import UsageError, unknown_flag
    from polytome.cli.messages import reporting_warnings, say

    try:
        with warnings.catch_warnings(), reporting_warnings():
            app = build_app(arguments)
            command, given, _ = app.parse_args(list(arguments), print_error=False, exit_on_error=False)
            command(*given.args, **given.kwargs)
            sys.stdout.flush()
    except CycloptsError as error:
        message = unknown_flag(error, arguments) if isinstance(error, UnknownOptionError) else str(error).rstrip()
        say(f"{message} See: {' '.join(['polytome', *(error.command_chain or ())])} --help", "error")
        return MISUSED
    except UsageError as error:
        say(str(error), "error")
        return MISUSED
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        say("Interrupted.")
        return INTERRUPTED
    except PolytomeError as error:
        say(str(error), "error")
        return FAILED
    except OSError as error:
        say(f"{error.strerror or error}: {error.filename or 'the output is incomplete'}.", "error")
        return FAILED
    except MemoryError:
        say("There is not enough memory. Stream the data with a lower --memory, or use fewer terms.", "error")
        return FAILED
    return 0
