"""What runs in a contender's process."""

import os
import resource
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

Work = Callable[[], float]
Contender = Callable[[Path], Work]
_work: list[Work] = []


def set_up(contender: Contender, scratch: Path) -> None:
    os.environ |= {"HF_DATASETS_DISABLE_PROGRESS_BARS": "1", "TRANSFORMERS_VERBOSITY": "error"}
    warnings.simplefilter("ignore")
    sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    _work.append(contender(scratch))


def run() -> float:
    started = time.perf_counter()
    return _work[0]() / (time.perf_counter() - started)


def warmed(work: Work) -> Work:
    work()
    return work


def peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // (2**20 if sys.platform == "darwin" else 2**10)
