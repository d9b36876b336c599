"""Keeping a model's chords alive while it learns many melodies that have none."""

from dataclasses import replace

from datasets import Dataset, concatenate_datasets

from ...generation.editing.harmonizing import harmonize
from ...generation.request.repertoire import UNKNOWN, Repertoire
from ...generation.sample import sample
from ...tokenizer import MelodyTokenizer
from . import StartingModel

# On fewer windows than this, fine-tuning is too short to make a model forget.
FEWEST_WINDOWS = 256
_WINDOWS_PER_SHEET, _MOST_SHEETS, _BARS = 12, 320, 16
_NO_ROW = -1


def with_own_lead_sheets(
    windows: Dataset, start: StartingModel, tokenizer: MelodyTokenizer, max_length: int, seed: int
) -> Dataset:
    """The training windows, and some of lead sheets that the starting model writes itself."""
    profiles = (Repertoire.of_model(start.model) or UNKNOWN).profiles
    styles = list(dict.fromkeys(profile.style for profile in profiles if profile.has_chords))
    if len(windows) < FEWEST_WINDOWS or not styles or not start.tokenizer.settings.chords:
        return windows
    count = max(min(len(windows) // _WINDOWS_PER_SHEET, _MOST_SHEETS) // len(styles), 1)
    rows = []
    for style in styles:
        for sheet in sample(start.model, start.tokenizer, count, style=style, bars=_BARS, seed=seed):
            # Writing under chords is kept in the sheet's own style. Harmonising is asked for with none.
            rows += tokenizer.encode_for_training(sheet)[1:2]
            # The likeliest chords teach that better than the ones that happened to be drawn.
            (harmonized,) = harmonize(start.model, start.tokenizer, sheet, seed=seed)
            rows += tokenizer.encode_for_training(replace(harmonized, style=None))[2:]
    ids = [row[:max_length].tolist() for row in rows]
    columns = {"input_ids": ids, "length": list(map(len, ids)), "row": [_NO_ROW] * len(ids)}
    return concatenate_datasets([windows, Dataset.from_dict(columns, windows.features)])
