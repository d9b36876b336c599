"""The two-sample classifier's features: form, tonality, cadences, contour, rhythm and local patterns.

They come from notes and meters alone, since a generator's files may have no title or key. Each has a description in a
musician's words, which starts with what is measured, such as "share of" or "length of", and may end in a unit after
", in". Reports turn that start into "more" or "longer".
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..analysis.bars import Bars
from ..analysis.keys import find_key
from ..key import FIFTH, OCTAVE, TRITONE
from ..melody import HIGHEST_PITCH, QUARTER, Floats, Ints, Melody
from .features import syncopation
from .versions import SCRAMBLER

Traits = dict[str, float]

DEGREES = (
    *("tonic", "flat second", "second", "minor third", "major third", "fourth"),
    *("sharp fourth", "fifth", "minor sixth", "major sixth", "flat seventh", "leading note"),
)
_NOTE_VALUES = {
    "thirty-second": QUARTER // 8,
    "sixteenth": QUARTER // 4,
    "triplet eighth": QUARTER // 3,
    "eighth": QUARTER // 2,
    "dotted eighth": QUARTER * 3 // 4,
    "quarter": QUARTER,
    "dotted quarter": QUARTER * 3 // 2,
    "half": QUARTER * 2,
}
_INTERVALS = {1: "a semitone", 2: "a tone", 3: "a minor third", 4: "a major third", 5: "a fourth", 7: "a fifth"}
_LAGS = (1, 2, 4, 8, 16)
_PHRASE_BARS = 4
_PART_BARS = 8
_WHOLE_TONE = 2
_MAJOR_THIRD = 4
_PITCHES = HIGHEST_PITCH + 1
_RUN_LENGTHS = (2, 3, 5, 8)
_LONG_RUN = 16
_COMMON_PAIRS = 12
_MAX_NOTES = 2000  # of each melody, which bounds the memory that the pooled runs take
_ONE_NOTE = Melody(np.array([0]), np.array([QUARTER]), np.array([60]))


class _Layout:
    """Where each note stands in its bar and in its key. Bar 0 follows the pickup, which is bar -1."""

    def __init__(self, melody: Melody) -> None:
        self.melody = melody = Melody(melody.onsets, melody.ends, melody.pitches, melody.meters)  # with no key or page
        bars = Bars(melody)
        index = np.searchsorted(melody.bar_lines, melody.onsets, "right") - 1
        self.place = melody.onsets - melody.bar_lines[index]
        self.bar = index - int(bars.has_pickup)
        self.bars, self.pickup = bars.count, bars.pickup
        self.key = find_key(melody)
        self.degrees = (melody.pitches - self.key.tonic_class) % OCTAVE
        self.in_triad = np.isin(self.degrees, [0, self.key.scale[2], FIFTH])
        self.gaps = np.diff(melody.onsets, append=melody.end)  # from each note to the next
        self.on_beat = bars.beats[np.searchsorted(bars.beats, melody.onsets, "right") - 1] == melody.onsets


def traits(melody: Melody) -> Traits:
    """The same descriptions, in the same order, for every melody. An empty one has zero for each.

    >>> tune = Melody.from_dict({"notes": [[0, 1, 60], [1, 1, 64], [2, 1, 67], [3, 1, 60]]})
    >>> traits(tune)["share of tunes that end on the tonic"]
    1.0
    """
    if not len(melody):
        return dict.fromkeys(traits(_ONE_NOTE), 0.0)
    layout = _Layout(melody.trim())
    found = _form(layout) | _repeats(layout) | _tonality(layout) | _cadence(layout) | _contour(layout) | _rhythm(layout)
    return {description: float(value) for description, value in found.items()}


def _form(layout: _Layout) -> Traits:
    melody, bars = layout.melody, layout.bars
    span = (melody.end - int(melody.onsets[0])) / melody.meter.bar_ticks
    return {
        "length of tunes, in bars": bars,
        "number of notes": len(melody),
        "share of tunes made of whole eight-bar parts": bars % _PART_BARS == 0,
        "share of tunes made of whole four-bar phrases": bars % _PHRASE_BARS == 0,
        "share of tunes with an even number of bars": bars % 2 == 0,
        "number of bars left over from eight-bar parts": _distance_to_multiple(span, _PART_BARS),
        "number of bars left over from four-bar phrases": _distance_to_multiple(span, _PHRASE_BARS),
        "amount of mismatch between the pickup and the last bar, in bars": _distance_to_multiple(span, 1),
        "length of pickups, in quarters": layout.pickup / QUARTER,
        "number of changes of meter and irregular bars": len(melody.meters) - 1,
        "length of bars, in quarters": melody.meter.bar_ticks / QUARTER,
        "share of tunes in a compound meter": melody.meter.is_compound,
    }


def _repeats(layout: _Layout) -> Traits:
    kept = layout.bar >= 0
    bar, bars = layout.bar[kept], layout.bars
    places = layout.place[kept]
    notes = places * _PITCHES + layout.melody.pitches[kept]
    found = {}
    for lag in _LAGS:
        apart = "neighbouring bars" if lag == 1 else f"bars {lag} apart"
        likeness = _likeness(bar, notes, bars, lag)
        found[f"likeness of {apart}"] = _mean(likeness)
        found[f"share of {apart} that are the same"] = _mean(likeness == 1)
        found[f"likeness of the rhythms of {apart}"] = _mean(_likeness(bar, places, bars, lag))
        if lag in (_PHRASE_BARS, _PART_BARS):
            phrases = likeness[: len(likeness) // lag * lag].reshape(-1, lag).mean(axis=1)
            found[f"likeness of neighbouring {lag}-bar sections at their most alike"] = phrases.max(initial=0)
            found[f"likeness of neighbouring {lag}-bar sections at their most different"] = min(phrases, default=0)
            found[f"likeness of the first two bars to those {lag} later"] = _mean(likeness[:2])
            found[f"likeness of the last two bars to those {lag} earlier"] = _mean(likeness[-2:])

    edges = np.searchsorted(bar, np.arange(bars + 1))
    contents = [notes[start:stop].tobytes() for start, stop in pairwise(edges)]
    rhythms = {places[start:stop].tobytes() for start, stop in pairwise(edges)}
    last_seen: dict[bytes, int] = {}
    distances = []
    for number, content in enumerate(contents):
        if content in last_seen:
            distances.append(number - last_seen[content])
        last_seen[content] = number
    back = np.array(distances)
    sizes = np.diff(edges)
    return (
        found
        | _repeated_passages(contents)
        | {
            "share of bars that repeat an earlier one": len(back) / bars,
            "share of repeated bars that return after an odd number of bars": _mean(back % 2 == 1),
            "share of repeated bars that return after whole four-bar phrases": _mean(back % _PHRASE_BARS == 0),
            "number of different bars": len(last_seen),
            "number of different bar rhythms": len(rhythms),
            "share of bars in which no note starts": _mean(sizes == 0),
            "amount of contrast between busy and sparse bars, in notes": _deviation(sizes[:-1]),
        }
    )


def _repeated_passages(bars: list[bytes]) -> Traits:
    """Passages are stretches of bars that repeat earlier ones, two at a time."""
    first_seen: dict[tuple[bytes, bytes], int] = {}
    back = np.array([number - first_seen.setdefault(pair, number) for number, pair in enumerate(pairwise(bars))])
    passages = [(distance, len(list(pairs)) + 1) for distance, pairs in groupby(back) if distance]
    distances, lengths = np.array(passages, dtype=np.int64).reshape(-1, 2).T
    starts = np.flatnonzero((np.diff(back, prepend=0) != 0) & (back > 0))
    return {
        "length of repeated passages, in bars at the longest": lengths.max(initial=0),
        "share of repeated passages that start a four-bar phrase": _mean(starts % _PHRASE_BARS == 0),
        "share of repeated passages that return out of step with four-bar phrases": _mean(distances % _PHRASE_BARS > 0),
        "share of repeated passages with an odd number of bars": _mean(lengths % 2 == 1),
        "number of different distances at which passages return": len(set(distances)),
    }


def _likeness(bar: Ints, events: Ints, bars: int, lag: int) -> Floats:
    """Each bar's Jaccard similarity to the bar `lag` later, as sets of events."""
    if bars <= lag:
        return np.zeros(0)
    stride = int(events.max(initial=0)) + 1
    codes = bar * stride + events  # rising, since notes are in order
    later = codes + lag * stride
    returns = codes[np.searchsorted(codes, later).clip(max=len(codes) - 1)] == later
    shared = np.bincount(bar[returns], minlength=bars)[:-lag]
    sizes = np.bincount(bar, minlength=bars)
    return np.asarray(shared / np.maximum(sizes[:-lag] + sizes[lag:] - shared, 1))


def _tonality(layout: _Layout) -> Traits:
    melody, degrees = layout.melody, layout.degrees
    shares = _degree_shares(degrees, melody.durations)
    half = len(melody) // 2
    early, late = (_degree_shares(degrees[part], melody.durations[part]) for part in (slice(half), slice(half, None)))
    used = shares[shares > 0]
    opening_tonic = find_key(melody.cut(0, (melody.bars + 1) // 2)).tonic_class
    return {f"share of time on the {name}": share for name, share in zip(DEGREES, shares, strict=True)} | {
        "share of time outside the scale": 1 - shares[list(layout.key.scale)].sum(),
        "number of different note names": len(used),
        "number of note names heard only once or twice": np.isin(np.bincount(degrees), (1, 2)).sum(),
        "amount of variety in note names, in bits": -(used * np.log2(used)).sum(),
        "number of sharps in the key, counting flats as negative": layout.key.fifths,
        "amount of change in note names between the two halves": np.abs(early - late).sum() / 2,
        "share of tunes that end on the tonic of their first half": melody.pitches[-1] % OCTAVE == opening_tonic,
        "share of downbeats in the tonic chord": _mean(layout.in_triad[layout.place == 0]),
        "share of beats in the tonic chord": _mean(layout.in_triad[layout.on_beat]),
        "share of tunes that start in the tonic chord": layout.in_triad[0],
    }


def _cadence(layout: _Layout) -> Traits:
    melody, gaps = layout.melody, layout.gaps
    pitches = melody.pitches
    usual_gap = np.median(gaps)
    ending = pitches[-3:].tobytes()
    found = {
        "share of tunes that end on the tonic": layout.degrees[-1] == 0,
        "share of tunes that end in the tonic chord": layout.in_triad[-1],
        "share of tunes that end on a beat": layout.on_beat[-1],
        "share of notes with the same name as the last note": _mean((pitches - pitches[-1]) % OCTAVE == 0),
        "length of last notes, in quarters": gaps[-1] / QUARTER,
        "length of last notes, in times the usual note": gaps[-1] / usual_gap,
        "amount of the last bar before the last note, in quarters": layout.place[-1] / QUARTER,
        "height of last notes, in semitones above the tune's mean": pitches[-1] - pitches.mean(),
        "size of last intervals, in semitones": abs(np.diff(pitches[-2:]).sum()),
        "share of tunes whose last three pitches were heard together before": ending in pitches[:-1].tobytes(),
        "number of notes in the last bar": np.count_nonzero(layout.bar == layout.bar[-1]),
    }
    is_long = gaps > usual_gap
    eighth_bar = layout.bar == _PART_BARS - 1
    found["share of tunes whose eighth bar has the note that they end on"] = np.any(
        (pitches[eighth_bar] - pitches[-1]) % OCTAVE == 0
    )
    found["length of notes in the eighth bar, in times the usual note"] = gaps[eighth_bar].max(initial=0) / usual_gap
    for bars in (2, _PHRASE_BARS, _PART_BARS):
        closing = (layout.bar % bars == bars - 1) & (layout.bar >= 0)
        where = f"the last bar of every {bars}"
        found[f"amount of slowing in {where}"] = _mean(is_long[closing]) - _mean(is_long)
        found[f"share of beats on the tonic in {where}"] = _mean(layout.degrees[closing & layout.on_beat] == 0)
    return found


def _contour(layout: _Layout) -> Traits:
    pitches = layout.melody.pitches
    steps = np.diff(pitches)
    sizes, moves = np.abs(steps), steps[steps != 0]
    turns = moves[1:] * moves[:-1] < 0
    half = len(pitches) // 2
    return {
        "height of register, in MIDI numbers": pitches.mean(),
        "height of bottom notes, in MIDI numbers": pitches.min(),
        "height of top notes, in MIDI numbers": pitches.max(),
        "size of ranges, in semitones": np.ptp(pitches),
        "size of swings about the mean pitch, in semitones": pitches.std(),
        "number of different pitches": len(np.unique(pitches)),
        "share of repeated notes": _mean(sizes == 0),
        "share of moves by step": _mean((sizes > 0) & (sizes <= _WHOLE_TONE)),
        "share of moves by a third": _mean((sizes > _WHOLE_TONE) & (sizes <= _MAJOR_THIRD)),
        "share of moves by a tritone": _mean(sizes == TRITONE),
        "share of leaps wider than a fifth": _mean(sizes > FIFTH),
        "size of intervals, in semitones": _mean(sizes),
        "size of leaps, in semitones at the widest": sizes.max(initial=0),
        "share of moves that rise": _mean(moves > 0),
        "share of moves that change direction": _mean(turns),
        "share of leaps followed by a turn": _mean(turns[np.abs(moves[:-1]) > _MAJOR_THIRD]),
        "amount of the tune before its highest note": pitches.argmax() / len(pitches),
        "share of notes at the highest pitch": _mean(pitches == pitches.max()),
        "share of notes at the lowest pitch": _mean(pitches == pitches.min()),
        "height of second halves, in semitones above the first": _mean(pitches[half:]) - _mean(pitches[: max(half, 1)]),
    }


def _rhythm(layout: _Layout) -> Traits:
    melody, gaps = layout.melody, layout.gaps
    half = max(len(melody) // 2, 1)
    return {f"share of {name} notes": _mean(gaps == ticks) for name, ticks in _NOTE_VALUES.items()} | {
        "number of notes in a bar": len(melody) / layout.bars,
        "number of different note lengths": len(np.unique(gaps)),
        "length of held notes, in quarters at the longest": melody.durations.max() / QUARTER,
        "share of notes as long as the one before": _mean(np.diff(gaps) == 0),
        "share of notes followed by a rest": _mean(gaps > melody.durations),
        "share of time in rests": 1 - melody.durations.sum() / gaps.sum(),
        "share of notes on a beat": _mean(layout.on_beat),
        "share of syncopated notes": syncopation(melody),
        "share of notes held over a bar line": _mean(layout.place + melody.durations > melody.meter.bar_ticks),
        "share of bars with a note on the downbeat": np.count_nonzero(layout.place == 0) / layout.bars,
        "number of places in the bar where notes start": len(np.unique(layout.place)),
        "amount of change in pace halfway, in doublings": abs(np.log2(gaps[:half].mean() / gaps[-half:].mean())),
    }


def _degree_shares(degrees: Ints, durations: Ints) -> Floats:
    return np.asarray(np.bincount(degrees, durations, OCTAVE) / max(durations.sum(), 1))


def _distance_to_multiple(value: float, unit: int) -> float:
    return min(value % unit, -value % unit)


def _mean(values: ArrayLike) -> float:
    """Zero for no values."""
    array = np.asarray(values)
    return float(array.sum() / array.size) if array.size else 0.0


def _deviation(values: Ints) -> float:
    return float(values.std()) if len(values) else 0.0


def pattern_features(melodies: Sequence[Melody], tunes: Ints) -> dict[str, Floats]:
    """Each melody's short runs of intervals and of note lengths, set beside those of other tunes.

    `tunes` numbers the melodies, alike for versions of one tune. Nothing here knows which set a melody is from, so
    these features cannot leak the answer to the classifier.
    """
    intervals = [np.diff(melody.pitches[:_MAX_NOTES]) for melody in melodies]
    gaps = [np.diff(melody.onsets[:_MAX_NOTES]) for melody in melodies]
    features = {}
    for name, sequences in {"figures": intervals, "rhythms": gaps}.items():
        for length in (*_RUN_LENGTHS, _LONG_RUN):
            subject = f"{length + 1}-note {name}"
            runs = [np.unique(_runs(sequence, length), return_counts=True) for sequence in sequences]
            features[f"share of {subject} heard only once in the tune"] = np.array(
                [np.count_nonzero(counts == 1) / max(counts.sum(), 1) for _, counts in runs]
            )
            if length != _LONG_RUN:
                features |= _familiarity(subject, [distinct for distinct, _ in runs], tunes)
    return features | _common_pairs(intervals, _describe_moves) | _common_pairs(gaps, _describe_lengths)


def _describe_moves(first: int, second: int) -> str:
    """
    >>> _describe_moves(0, 0), _describe_moves(-3, 0)
    ('share of notes struck three times', 'share of figures that fall a minor third and then repeat the note')
    """
    if first == second == 0:
        return "share of notes struck three times"
    moves = [
        f"{'rise' if step > 0 else 'fall'} {_INTERVALS.get(abs(step), f'{abs(step)} semitones')}"
        if step
        else "repeat the note"
        for step in (first, second)
    ]
    return f"share of figures that {' and then '.join(moves)}"


def _describe_lengths(*ticks: int) -> str:
    names = {length: name for name, length in _NOTE_VALUES.items()}
    first, second = (names.get(length, f"{Fraction(length, QUARTER)}-quarter") for length in ticks)
    return f"share of {first} notes followed by {second} notes"


def _runs(sequence: Ints, length: int) -> Ints:
    """A hash of each run."""
    count = max(len(sequence) - length + 1, 0)
    values, hashes = sequence.astype(np.uint64), np.zeros(count, dtype=np.uint64)
    for offset in range(length):
        hashes = (hashes + values[offset : offset + count]) * SCRAMBLER
    return hashes.view(np.int64)


def _familiarity(subject: str, runs: Sequence[Ints], tunes: Ints) -> dict[str, Floats]:
    """How many other tunes have each melody's distinct runs."""
    sizes = np.array([len(distinct) for distinct in runs])
    owners = np.repeat(np.arange(len(runs)), sizes)
    _, kinds = np.unique(np.concatenate(runs), return_inverse=True)
    tune_count = int(tunes.max()) + 1
    kinds_once_a_tune = np.unique(kinds * tune_count + tunes[owners]) // tune_count
    holders = np.bincount(kinds_once_a_tune)[kinds]

    def mean_by_melody(values: Floats) -> Floats:
        return np.asarray(np.bincount(owners, values, len(runs)) / np.maximum(sizes, 1))

    return {
        f"share of {subject} that no other tune has": mean_by_melody((holders == 1).astype(float)),
        f"rarity of {subject}, in bits": mean_by_melody(np.log2(tune_count / holders)),
    }


def _common_pairs(sequences: Sequence[Ints], describe: Callable[[int, int], str]) -> dict[str, Floats]:
    """Each melody's use of the commonest pairs of successive values."""
    sizes = np.array([len(sequence[1:]) for sequence in sequences])
    owners = np.repeat(np.arange(len(sequences)), sizes)
    firsts = np.concatenate([sequence[:-1] for sequence in sequences])
    seconds = np.concatenate([sequence[1:] for sequence in sequences])
    hashes = np.concatenate([_runs(sequence, 2) for sequence in sequences])
    _, examples, counts = np.unique(hashes, return_index=True, return_counts=True)
    features = {}
    for example in examples[np.argsort(-counts, kind="stable")[:_COMMON_PAIRS]]:
        uses = np.bincount(owners[hashes == hashes[example]], minlength=len(sequences))
        features[describe(int(firsts[example]), int(seconds[example]))] = uses / np.maximum(sizes, 1)
    return features
