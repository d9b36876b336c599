"""What runs in a contender's process."""

import os
import resource
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class SelfTimed(NamedTuple):
    """The result of work that is only in part what is measured. Other work returns just its amount."""

    amount: float
    seconds: float


Work = Callable[[], float | SelfTimed]
Contender = Callable[[Path], Work]
_work: list[Work] = []


def set_up(contender: Contender, scratch: Path) -> None:
    os.environ |= {"HF_DATASETS_DISABLE_PROGRESS_BARS": "1", "TRANSFORMERS_VERBOSITY": "error"}
    warnings.simplefilter("ignore")
    sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    _work.append(contender(scratch))


def run() -> float:
    started = time.perf_counter()
    done = _work[0]()
    if isinstance(done, SelfTimed):
        return done.amount / done.seconds
    return done / (time.perf_counter() - started)


def warmed(work: Work) -> Work:
    work()
    return work


def peak_megabytes() -> int:
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak // (2**20 if sys.platform == "darwin" else 2**10)
