"""Editing a melody: new music for chosen bars, and variations."""

from collections import Counter
from collections.abc import Iterable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from transformers import PreTrainedModel

from ...errors import UserError, check_whole_number
from ...melody import Melody
from ...models.loading import check_pairing
from ...notation.parts import bar_numbers, find_form, first_bar_number
from ...tokenizer import MelodyTokenizer
from ..request.settings import sampling_only
from ..sample import one_seed
from .infilling import Filler, Gap
from .splicing import Passage, spliced

DRAWS_TO_REWRITE = 48
DRAWS_TO_VARY = 12
_DRAWS_PER_MELODY = 6
# A gap may hold what comes this many bars before or after it.
_ECHO_DISTANCES = (2, 4, 8, 16)
# Where the model keeps drawing what is already there, it is tried again this much warmer.
_WARMER = (1.0, 1.5, 3.0)


def rewrite(
    model: PreTrainedModel,
    tokenizer: MelodyTokenizer,
    tune: Melody,
    bars: Iterable[int],
    n: int = 1,
    seed: int | None = None,
    **sampling: Any,
) -> list[Melody]:
    """`n` different versions of a tune with new music in some bars, which fits what follows too.

    All other bars stay exactly as they were. Bars are numbered as played, from 1 at the first full bar; a pickup is 0.
    Other arguments, such as `temperature`, are those of `sample`.
    """
    filler = _filler(model, tokenizer, tune, n, seed, sampling)
    (first, stop), *later_runs = _runs(_indices(tune, bars))
    draws = max(DRAWS_TO_REWRITE, _DRAWS_PER_MELODY * n)
    (versions,) = _fillings(filler, [_gap_to_rewrite(tune, first, stop)], draws, n)
    for first, stop in later_runs:
        gaps = [_gap_to_rewrite(version, first, stop) for version in versions]
        versions = [best for (best,) in _fillings(filler, gaps, DRAWS_TO_REWRITE, 1)]
    return versions


def vary(
    model: PreTrainedModel,
    tokenizer: MelodyTokenizer,
    tune: Melody,
    amount: float = 0.3,
    n: int = 1,
    seed: int | None = None,
    **sampling: Any,
) -> list[Melody]:
    """`n` variations of a tune, each with new music in about the share `amount` of its bars.

    The pickup and each part's last bar stay, and bars that were alike stay alike, so the form and cadences are kept.
    """
    filler = _filler(model, tokenizer, tune, n, seed, sampling)
    if not isinstance(amount, Real) or not 0 <= amount <= 1:
        raise UserError(f"amount must be a number from 0 to 1, not {amount!r}")
    numbers = bar_numbers(tune)
    versions = [tune] * n
    runs = [_runs(_bars_to_vary(tune, numbers, amount, filler.rng)) for _ in versions]
    for turn in range(max(map(len, runs))):
        busy = [index for index in range(n) if turn < len(runs[index])]
        gaps = [_gap_to_vary(versions[index], numbers, *runs[index][turn]) for index in busy]
        for index, (best,) in zip(busy, _fillings(filler, gaps, DRAWS_TO_VARY, 1), strict=True):
            versions[index] = best
    return versions


def check_edit(model: PreTrainedModel, tokenizer: MelodyTokenizer, tune: Melody, n: int) -> None:
    check_pairing(model, tokenizer)
    check_whole_number("the number of melodies", n, 1)
    if not isinstance(tune, Melody) or not len(tune):
        raise UserError(f"give one Melody that has notes, such as hs.read(file)[0], not {tune!r:.60}")
    tokenizer.encode_melody(tune)  # to refuse what it cannot hold


def _filler(
    model: PreTrainedModel, tokenizer: MelodyTokenizer, tune: Melody, n: int, seed: int | None, sampling: dict[str, Any]
) -> Filler:
    check_edit(model, tokenizer, tune, n)
    return Filler(model, tokenizer, sampling_only(**sampling), one_seed(seed))


def _fillings(filler: Filler, gaps: list[Gap], draws: int, n: int) -> list[list[Melody]]:
    """`n` different fillings for each gap."""
    found: list[list[Melody]] = [[] for _ in gaps]
    for warmth in _WARMER:
        lacking = [index for index, melodies in enumerate(found) if len(melodies) < n]
        if not lacking:
            break
        for index, more in zip(lacking, filler.ranked([gaps[index] for index in lacking], draws, warmth), strict=True):
            found[index] = list(dict.fromkeys([*found[index], *more]))[:n]
    if (fewest := min(map(len, found))) < n:
        raise UserError(
            f"the model found {fewest} new ways to write those bars, not {n}: choose more bars, or lift top_k"
        )
    return found


def _indices(tune: Melody, bars: Iterable[int]) -> list[int]:
    """From the numbers of bars to their places in the melody."""
    first_number = first_bar_number(tune)
    chosen = list(bars) if isinstance(bars, Iterable) else [bars]
    if not chosen:
        raise UserError("give the numbers of the bars to rewrite, such as [5, 6]")
    for bar in chosen:
        check_whole_number("a bar of this tune", bar, first_number, tune.bars - 1 + first_number)
    return [bar - first_number for bar in chosen]


def _runs(bars: Iterable[int]) -> list[tuple[int, int]]:
    """Neighbouring bars joined, as the first and the one after the last.

    >>> _runs([6, 2, 5])
    [(2, 3), (5, 7)]
    """
    chosen = set(bars)
    firsts = sorted(bar for bar in chosen if bar - 1 not in chosen)
    return list(zip(firsts, sorted(bar + 1 for bar in chosen if bar + 1 not in chosen), strict=True))


def _passage(tune: Melody, first: int, stop: int) -> Passage:
    return Passage.of(tune, int(tune.bar_lines[first]), int(tune.bar_lines[stop]))


def _gap_to_rewrite(tune: Melody, first: int, stop: int) -> Gap:
    start_tick, stop_tick = tune.bar_lines[[first, stop]].tolist()
    old = _passage(tune, first, stop)

    def fill(passage: Passage) -> Melody | None:
        if not passage.notes or passage == old:
            return None
        melody = spliced(tune, {(start_tick, stop_tick): passage})
        return melody if melody.bars == tune.bars else None

    shifts = [sign * distance for distance in _ECHO_DISTANCES for sign in (-1, 1) if distance >= stop - first]
    places = [(first + shift, stop + shift) for shift in shifts if first + shift >= 0 and stop + shift <= tune.bars]
    fitting = [(a, b) for a, b in places if tune.bar_lines[b] - tune.bar_lines[a] == stop_tick - start_tick]
    return Gap(tune, first, stop, fill, [_passage(tune, *place) for place in fitting])


def _bars_to_vary(tune: Melody, numbers: list[int], amount: float, rng: np.random.Generator) -> list[int]:
    """The first playing of each bar that is to change. Its other playings count towards the amount."""
    form = find_form(tune)
    fixed = {numbers[part.start + part.bars - 1] for part in form.parts}
    if form.has_pickup:
        fixed.add(numbers[0])
    playings = Counter(number for number in numbers if number not in fixed)
    chosen: list[int] = []
    wanted = amount * len(numbers)
    for number in rng.permutation(list(playings)).tolist():
        if playings[number] < 2 * wanted or (amount and not chosen):
            chosen.append(numbers.index(number))
            wanted -= playings[number]
    return chosen


def _gap_to_vary(tune: Melody, numbers: list[int], first: int, stop: int) -> Gap:
    return Gap(tune, first, stop, partial(_with_every_playing, tune, numbers, first, stop))


def _with_every_playing(tune: Melody, numbers: list[int], first: int, stop: int, passage: Passage) -> Melody | None:
    """The passage's bars wherever the old ones were played, if they all have notes and the first is new."""
    lines = tune.bar_lines.tolist()
    once = spliced(tune, {(lines[first], lines[stop]): passage})
    new = {numbers[bar]: Passage.of(once, lines[bar], lines[bar + 1]) for bar in range(first, stop)}
    if not all(bar.notes for bar in new.values()) or new[numbers[first]] == _passage(tune, first, first + 1):
        return None
    return spliced(
        tune, {(lines[bar], lines[bar + 1]): new[number] for bar, number in enumerate(numbers) if number in new}
    )
