"""A melody's form, tonality, cadences, contour and rhythm as numbers, each under its description in words.

They come from notes and meters alone, since a generator's files may have no title or key.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import ArrayLike

from ..analysis.keys import find_key
from ..key import FIFTH, OCTAVE, TRITONE
from ..melody import HIGHEST_PITCH, QUARTER, Floats, Ints, Melody, Meter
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
        self.melody = melody
        bar = np.searchsorted(melody.bar_lines, melody.onsets, "right") - 1
        self.place = melody.onsets - melody.bar_lines[bar]
        # A melody that enters early in its first bar starts after a rest, and has no pickup.
        self.has_pickup = 0 < melody.pickup <= melody.meter.bar_ticks // 2 and melody.bars > 1
        self.bar = bar - int(self.has_pickup)
        self.bars = melody.bars - int(self.has_pickup)
        self.key = find_key(replace(melody, key=None))
        self.degrees = (melody.pitches - self.key.tonic_class) % OCTAVE
        self.in_triad = np.isin(self.degrees, [0, self.key.scale[2], FIFTH])
        self.gaps = np.diff(melody.onsets, append=melody.end)  # from each note to the next
        self.on_beat = self.place % _beat_ticks(melody.meter) == 0


def traits(melody: Melody) -> Traits:
    """The same descriptions, in the same order, for every melody. An empty one has zero for each.

    >>> tune = Melody.from_dict({"notes": [[0, 1, 60], [1, 1, 64], [2, 1, 67], [3, 1, 60]]})
    >>> traits(tune)["share of melodies that end on the tonic"]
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
        "length in bars": bars,
        "number of notes": len(melody),
        "share of melodies made of whole eight-bar parts": bars % _PART_BARS == 0,
        "share of melodies made of whole four-bar phrases": bars % _PHRASE_BARS == 0,
        "share of melodies with an even number of bars": bars % 2 == 0,
        "bars off a whole number of eight-bar parts": _distance_to_multiple(span, _PART_BARS),
        "bars off a whole number of four-bar phrases": _distance_to_multiple(span, _PHRASE_BARS),
        "part of a bar by which the ending and the pickup fail to add up": _distance_to_multiple(span, 1),
        "length of the pickup in quarters": melody.pickup / QUARTER,
        "changes of meter and irregular bars": len(melody.meters) - 1,
        "length of a bar in quarters": melody.meter.bar_ticks / QUARTER,
        "share of melodies in a compound meter": melody.meter.is_compound,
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
        found[f"likeness in rhythm of {apart}"] = _mean(_likeness(bar, places, bars, lag))
        if lag in (_PHRASE_BARS, _PART_BARS):
            phrases = likeness[: len(likeness) // lag * lag].reshape(-1, lag).mean(axis=1)
            found[f"likeness of the {lag}-bar section that is most like the next"] = phrases.max(initial=0)
            found[f"likeness of the {lag}-bar section that is least like the next"] = min(phrases, default=0)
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
            "deviation of the number of notes in a bar": _deviation(sizes[:-1]),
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
        "bars in the longest repeated passage": lengths.max(initial=0),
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
    opening_tonic = find_key(replace(melody.cut(0, (melody.bars + 1) // 2), key=None)).tonic_class
    return {f"share of time on the {name}": share for name, share in zip(DEGREES, shares, strict=True)} | {
        "share of time outside the scale": 1 - shares[list(layout.key.scale)].sum(),
        "number of pitch classes": len(used),
        "number of pitch classes heard only once or twice": np.isin(np.bincount(degrees), (1, 2)).sum(),
        "entropy of the pitch classes in bits": -(used * np.log2(used)).sum(),
        "sharps in the key, less flats": layout.key.fifths,
        "change of pitch classes from the first half to the second": np.abs(early - late).sum() / 2,
        "share of melodies that end on the tonic of their first half": melody.pitches[-1] % OCTAVE == opening_tonic,
        "share of downbeats in the tonic chord": _mean(layout.in_triad[layout.place == 0]),
        "share of beats in the tonic chord": _mean(layout.in_triad[layout.on_beat]),
        "share of melodies that start in the tonic chord": layout.in_triad[0],
    }


def _cadence(layout: _Layout) -> Traits:
    melody, gaps = layout.melody, layout.gaps
    pitches = melody.pitches
    usual_gap = np.median(gaps)
    ending = pitches[-3:].tobytes()
    found = {
        "share of melodies that end on the tonic": layout.degrees[-1] == 0,
        "share of melodies that end in the tonic chord": layout.in_triad[-1],
        "share of melodies that end on a beat": layout.on_beat[-1],
        "share of notes on the last note's pitch class": _mean((pitches - pitches[-1]) % OCTAVE == 0),
        "length of the last note in quarters": gaps[-1] / QUARTER,
        "length of the last note against the usual one": gaps[-1] / usual_gap,
        "place of the last note in its bar, in quarters": layout.place[-1] / QUARTER,
        "semitones from the mean pitch up to the last note": pitches[-1] - pitches.mean(),
        "semitones in the last interval": abs(np.diff(pitches[-2:]).sum()),
        "share of melodies whose last three pitches were heard together before": ending in pitches[:-1].tobytes(),
        "notes in the last bar": np.count_nonzero(layout.bar == layout.bar[-1]),
    }
    is_long = gaps > usual_gap
    eighth_bar = layout.bar == _PART_BARS - 1
    found["share of melodies whose eighth bar has the last note's pitch class"] = np.any(
        (pitches[eighth_bar] - pitches[-1]) % OCTAVE == 0
    )
    found["length of the eighth bar's longest note against the usual one"] = gaps[eighth_bar].max(initial=0) / usual_gap
    for bars in (2, _PHRASE_BARS, _PART_BARS):
        closing = (layout.bar % bars == bars - 1) & (layout.bar >= 0)
        where = f"the last bar of every {bars}"
        found[f"excess share of long notes in {where}"] = _mean(is_long[closing]) - _mean(is_long)
        found[f"share of beats on the tonic in {where}"] = _mean(layout.degrees[closing & layout.on_beat] == 0)
    return found


def _contour(layout: _Layout) -> Traits:
    pitches = layout.melody.pitches
    steps = np.diff(pitches)
    sizes, moves = np.abs(steps), steps[steps != 0]
    turns = moves[1:] * moves[:-1] < 0
    half = len(pitches) // 2
    return {
        "mean pitch as a MIDI number": pitches.mean(),
        "lowest pitch as a MIDI number": pitches.min(),
        "highest pitch as a MIDI number": pitches.max(),
        "range in semitones": np.ptp(pitches),
        "deviation of pitch in semitones": pitches.std(),
        "number of different pitches": len(np.unique(pitches)),
        "mean interval in semitones": _mean(sizes),
        "widest leap in semitones": sizes.max(initial=0),
        "share of intervals that repeat a note": _mean(sizes == 0),
        "share of intervals that are steps": _mean((sizes > 0) & (sizes <= _WHOLE_TONE)),
        "share of intervals that are thirds": _mean((sizes > _WHOLE_TONE) & (sizes <= _MAJOR_THIRD)),
        "share of intervals that are tritones": _mean(sizes == TRITONE),
        "share of intervals wider than a fifth": _mean(sizes > FIFTH),
        "share of moves that rise": _mean(moves > 0),
        "share of moves that change direction": _mean(turns),
        "share of leaps followed by a turn": _mean(turns[np.abs(moves[:-1]) > _MAJOR_THIRD]),
        "place of the first highest note, from 0 to 1": pitches.argmax() / len(pitches),
        "share of notes at the highest pitch": _mean(pitches == pitches.max()),
        "share of notes at the lowest pitch": _mean(pitches == pitches.min()),
        "semitones by which the second half lies higher": _mean(pitches[half:]) - _mean(pitches[: max(half, 1)]),
    }


def _rhythm(layout: _Layout) -> Traits:
    melody, gaps = layout.melody, layout.gaps
    beat = _beat_ticks(melody.meter)
    half = max(len(melody) // 2, 1)
    return {f"share of {name} notes": _mean(gaps == ticks) for name, ticks in _NOTE_VALUES.items()} | {
        "notes in a bar": len(melody) / layout.bars,
        "number of different note lengths": len(np.unique(gaps)),
        "longest note in quarters": melody.durations.max() / QUARTER,
        "share of notes as long as the one before": _mean(np.diff(gaps) == 0),
        "share of notes followed by a rest": _mean(gaps > melody.durations),
        "share of time in rests": 1 - melody.durations.sum() / gaps.sum(),
        "share of notes on a beat": _mean(layout.on_beat),
        "share of notes that are syncopated": _mean(~layout.on_beat & (layout.place % beat + melody.durations > beat)),
        "share of notes held over a bar line": _mean(layout.place + melody.durations > melody.meter.bar_ticks),
        "share of bars with a note on the downbeat": np.count_nonzero(layout.place == 0) / layout.bars,
        "number of places in the bar where notes start": len(np.unique(layout.place)),
        "change of pace between the halves, in doublings": abs(np.log2(gaps[:half].mean() / gaps[-half:].mean())),
    }


def _beat_ticks(meter: Meter) -> int:
    return meter.bar_ticks // (meter.beats // 3 if meter.is_compound else meter.beats)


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
    """A value for each melody under each description. `tunes` numbers the melodies, alike for versions of one tune."""
    intervals = [np.diff(melody.pitches[:_MAX_NOTES]) for melody in melodies]
    gaps = [np.diff(melody.onsets[:_MAX_NOTES]) for melody in melodies]
    features = {}
    for name, sequences in {"intervals": intervals, "note lengths": gaps}.items():
        for length in (*_RUN_LENGTHS, _LONG_RUN):
            subject = f"runs of {length} {name}"
            runs = [np.unique(_runs(sequence, length), return_counts=True) for sequence in sequences]
            features[f"share of {subject} heard only once in the melody"] = np.array(
                [np.count_nonzero(counts == 1) / max(counts.sum(), 1) for _, counts in runs]
            )
            if length != _LONG_RUN:
                features |= _familiarity(subject, [distinct for distinct, _ in runs], tunes)
    features |= _common_pairs(intervals, "share of interval pairs that move {:+g} then {:+g} semitones", 1)
    return features | _common_pairs(gaps, "share of note pairs that last {:.3g} then {:.3g} quarters", QUARTER)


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
        f"rarity of {subject} among the tunes, in bits": mean_by_melody(np.log2(tune_count / holders)),
    }


def _common_pairs(sequences: Sequence[Ints], description: str, unit: int) -> dict[str, Floats]:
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
        features[description.format(firsts[example] / unit, seconds[example] / unit)] = uses / np.maximum(sizes, 1)
    return features
