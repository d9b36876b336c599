"""Process-wide state: restoring what a Trainer changes, and tuning the memory allocator for the command line."""

import ctypes
import logging
import os
import platform
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

# Options of glibc's mallopt.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_GIGABYTE = 2**30


@contextmanager
def process_restored() -> Iterator[None]:
    """Put back what a Trainer sets for good: the seeds, the environment, the log level and torch's switches."""
    python_state, numpy_state, environment = random.getstate(), np.random.get_state(), dict(os.environ)
    backends: Any = torch.backends
    logger, cudnn = logging.getLogger("transformers"), backends.cudnn
    level, threads = logger.level, torch.get_num_threads()
    deterministic = torch.are_deterministic_algorithms_enabled()
    cudnn_switches, precision = (cudnn.deterministic, cudnn.benchmark), backends.fp32_precision
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
        logger.setLevel(level)
        cudnn.deterministic, cudnn.benchmark = cudnn_switches
        # Setting these has effects of its own, so they are left alone unless they changed.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        if torch.are_deterministic_algorithms_enabled() != deterministic:
            torch.use_deterministic_algorithms(deterministic)
        if backends.fp32_precision != precision:
            backends.fp32_precision = precision


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back, only for the next step to fault the same pages in again.

    It cannot be undone, so it is for the command line, which owns its process.
    """
    if platform.libc_ver()[0] == "glibc":
        for option in (_TRIM_THRESHOLD, _MMAP_THRESHOLD):
            ctypes.CDLL(None).mallopt(option, _GIGABYTE)
