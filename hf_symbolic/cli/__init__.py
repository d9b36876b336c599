"""The `hf-symbolic` command: arguments and printing."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence

from ..encodings import find_encoding
from ..encodings.registry import is_built_in
from ..errors import UserError
from ..files import describe
from ..report.tables.table import printable
from .arguments import build_parser

_SPINS_BEFORE_SLEEP = 1000  # with fewer, a second thread gains nothing; OpenMP spins 300,000 times by default
_OBJECTS_BEFORE_COLLECTING = 100_000


def main(argv: Sequence[str] | None = None) -> int:
    # A bar for every file saved or mapped would bury the one for training.
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", str(int(not sys.stderr.isatty())))
    shorten_spinning()
    if argv is None:  # the process is the command's own
        _collect_garbage_seldom()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
        try:
            arguments, extra = build_parser().parse_known_args(argv)
            if extra and "preset" not in arguments:
                raise UserError(f"unrecognized arguments: {' '.join(extra)}")
            arguments.training_flags = extra
            if vars(arguments).get("own_encoding"):
                _supply_encoding(arguments.own_encoding)
            return int(arguments.command(arguments) or 0)
        except BrokenPipeError:
            sys.stdout = open(os.devnull, "w")  # noqa: SIM115, PTH123  (or Python fails again as it exits)
            return 1
        except UserError as error:
            _tell("error", error)
            return 2
        except OSError as error:
            _tell("error", f"{error.filename}: {describe(error)}" if error.filename else describe(error))
            return 2
        except Exception as error:
            if os.environ.get("HF_SYMBOLIC_DEBUG"):
                raise
            _tell("error", f"unexpected {type(error).__name__}: {error} (HF_SYMBOLIC_DEBUG=1 shows where)")
            return 3
        except KeyboardInterrupt:
            _tell("interrupted", "train goes on with --resume, and demo and compare when they are run again")
            return 130


def shorten_spinning() -> None:
    """Let torch's waiting threads sleep soon. On a busy machine they spin on the core that the awaited one needs.

    OpenMP reads this once, as torch is imported.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(_SPINS_BEFORE_SLEEP))


def _collect_garbage_seldom() -> None:
    """Torch and transformers make a million lasting objects, which Python would scan many times and again at exit."""
    gc.set_threshold(_OBJECTS_BEFORE_COLLECTING)
    atexit.register(gc.freeze)


def _supply_encoding(name: str) -> None:
    if is_built_in(find_encoding(name)):
        raise UserError("a run keeps the encoding that it was trained with: --encoding only supplies one of your own")


def _tell(kind: str, message: object) -> None:
    print(f"{kind}: {' '.join(printable(message).split())}", file=sys.stderr)
