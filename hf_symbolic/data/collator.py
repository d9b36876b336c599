"""Windows to batches."""

from array import array
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch


@dataclass
class MelodyCollator:
    """Gives what `DataCollatorForLanguageModeling(tokenizer, mlm=False)` gives, several times sooner."""

    pad_token_id: int

    def __call__(self, windows: list[dict[str, Any]]) -> dict[str, torch.Tensor]:
        rows = [window["input_ids"] for window in windows]
        lengths = np.array([len(row) for row in rows])
        real = np.arange(lengths.max()) < lengths[:, None]
        tokens = array("q")
        for row in rows:
            tokens.fromlist(row)
        ids = np.full(real.shape, self.pad_token_id)
        ids[real] = tokens
        batch = {"input_ids": ids, "attention_mask": real.astype(np.int64), "labels": np.where(real, ids, -100)}
        return {name: torch.from_numpy(values) for name, values in batch.items()}
