"""A model's exported step, run in ONNX Runtime. Nothing here imports torch or transformers.

The step takes a few columns of `input_ids`, their `attention_mask` and a state. It gives `logits` and the next state.
A checkpoint's graph only names its weights, which stay in `model.safetensors`. An exported folder's graph holds them.
"""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from ..melody import Ints
from .backend import PADDING, Logits, padded

GRAPH_FILE, WEIGHTS_FILE = "decoder.onnx", "model.safetensors"
NO_FILE = "weights that are given on loading"  # where a checkpoint's graph says that its weights are
NEXT = "next_"  # before the name of a state's input, this names its output
# A transformer's state is the length of each row, and rings of keys and values. Their axis of slots can have any size.
LENGTHS, SLOTS = "lengths", "slots"
_LONGEST = "longest"  # that each row has been, before it went back
_SPARE_SLOTS = _COLUMNS_PER_COMPARISON = 32
_MOST_THREADS = 4  # a step is too small to gain from more


def is_exported(folder: str | os.PathLike[str]) -> bool:
    return Path(folder, GRAPH_FILE).is_file() and not any(Path(folder).glob("*.safetensors"))


def _usual_threads() -> int:
    """As many as torch would take."""
    given = os.environ.get("OMP_NUM_THREADS", "")
    return (int(given) if given.isdecimal() else os.cpu_count()) or 1


class Graph:
    """A back end. `source` is an ONNX file's bytes, and `weights` are those that it only names."""

    takes_ragged_rows = True

    def __init__(self, source: bytes, weights: Mapping[str, NDArray[np.float32]], threads: int | None = None) -> None:
        self.source, self.weights = source, weights
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = min(threads or _usual_threads(), _MOST_THREADS)
        options.log_severity_level = 4  # errors are raised, and need not be printed too
        options.enable_mem_pattern = False  # shapes change from step to step
        # On a busy machine, a thread that spins for long holds the core that the awaited one needs.
        options.add_session_config_entry("session.intra_op.spin_duration_us", "50")
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._values = [onnxruntime.OrtValue.ortvalue_from_numpy(each) for each in weights.values()]
        options.add_external_initializers(list(weights), self._values)
        self.session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        self.facts = {name: json.loads(text) for name, text in self.session.get_modelmeta().custom_metadata_map.items()}
        self.states = self.session.get_inputs()[2:]

    def suits(self, config: object) -> bool:
        """Whether it was exported from a model with these settings."""
        return all(getattr(config, name, None) == value for name, value in self.facts["config"].items())

    def new_cache(self) -> "_GraphCache":
        return _GraphCache(self)

    def logits_of(self, rows: Sequence[Ints]) -> list[Logits]:
        """For as long as some rows are alike, they are read as one."""
        ids, cache = padded(rows), self.new_cache()
        parts: list[list[Logits]] = [[] for _ in rows]
        held_in = dict.fromkeys(range(len(rows)), 0)  # for each row, the cache's row that has its tokens so far
        for start in range(0, ids.shape[1], _COLUMNS_PER_COMPARISON):
            columns = ids[:, start : start + _COLUMNS_PER_COMPARISON].tolist()
            distinct: dict[tuple[int, ...], int] = {}
            held_in = {
                row: distinct.setdefault((before, *columns[row]), len(distinct))
                for row, before in held_in.items()
                if len(rows[row]) > start
            }
            cache.keep([each[0] for each in distinct])
            logits = np.concatenate(cache.steps(np.array(list(distinct))[:, 1:]), axis=1)
            for row, held in held_in.items():
                parts[row].append(logits[held])
        return [np.concatenate(each)[: len(row)] for row, each in zip(rows, parts, strict=True)]


class _GraphCache:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.state: dict[str, NDArray[Any]] = {}
        self._rings = [each.name for each in graph.states if SLOTS in each.shape]
        self._others = [each.name for each in graph.states if SLOTS not in each.shape]
        self._binding: Any = None

    @property
    def is_empty(self) -> bool:
        return not self.state

    def read(self, ids: Ints) -> Logits:
        return self.steps(ids)[-1][:, -1]

    def steps(self, ids: Ints) -> list[Logits]:
        """The logits of all the columns, a few at a time."""
        self._make_room(*ids.shape)
        most = self.graph.facts["columns_per_step"]
        return [self._step(ids[:, start : start + most]) for start in range(0, ids.shape[1], most)]

    def keep(self, rows: Sequence[int]) -> None:
        """Unless there are more rows than before, only those that change places are copied."""
        sources = np.array(rows)
        moved = np.flatnonzero(sources != np.arange(len(rows)))
        for name, state in self.state.items():
            if len(rows) > len(state):
                self.state[name] = state[sources]
            else:
                state[moved] = state[sources[moved]]
                self.state[name] = state[: len(rows)]
        self._binding = None

    def forget(self, row: int, count: int) -> bool:
        """A transformer only moves its place in the ring, unless that has overwritten what it would see again."""
        if not self._rings:
            return False
        lengths, longest, facts = self.state[LENGTHS], self.state[_LONGEST], self.graph.facts
        longest[row], length = max(longest[row], lengths[row]), lengths[row] - count
        if length < 0 or longest[row] - max(length - facts["reach"], 0) > facts["most_slots"]:
            return False
        lengths[row] = length
        return True

    def _make_room(self, rows: int, columns: int) -> None:
        """The state starts as zeros. Its slots grow with the longest row, until they hold all that a model sees."""
        most = self.graph.facts["most_slots"]
        for each in self.graph.states if self.is_empty else ():
            shape = [{"rows": rows, SLOTS: min(columns + _SPARE_SLOTS, most)}.get(size, size) for size in each.shape]
            self.state[each.name] = np.zeros(shape, np.int64 if each.name == LENGTHS else np.float32)
        if not self._rings:
            return
        self.state.setdefault(_LONGEST, np.zeros(rows, np.int64))
        slots, needed = self.state[self._rings[0]].shape[2], int(self.state[LENGTHS].max()) + columns
        if slots < min(needed, most):
            more = min(max(needed, 2 * slots), most) - slots  # new memory costs more than reading some empty slots
            for name in self._rings:
                self.state[name] = np.pad(self.state[name], [(0, 0), (0, 0), (0, more), (0, 0)])
            self._binding = None

    def _step(self, ids: Ints) -> Logits:
        if self._binding is None:
            self._binding = self.graph.session.io_binding()
            for name in self._rings:  # with one buffer for the input and the output, only the new slots are written
                ring = onnxruntime.OrtValue.ortvalue_from_numpy(self.state[name])
                self._binding.bind_ortvalue_input(name, ring)
                self._binding.bind_ortvalue_output(NEXT + name, ring)
        inputs = {"input_ids": np.maximum(ids, 0, order="C"), "attention_mask": (ids != PADDING).astype(np.int64, "C")}
        inputs |= {name: self.state[name] for name in self._others}
        logits = np.empty((*ids.shape, self.graph.facts["vocabulary"]), np.float32)
        self.state |= {name: np.empty_like(inputs[name]) for name in self._others}
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        for name, array in {"logits": logits, **{NEXT + name: self.state[name] for name in self._others}}.items():
            self._binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        self.graph.session.run_with_iobinding(self._binding)
        return logits
