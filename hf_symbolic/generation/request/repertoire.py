"""What a model was trained on, and so what it can be asked for. It is saved in the model's config as `repertoire`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...analysis.bars import Bars
from ...analysis.keys import find_key
from ...chord import Chord
from ...encodings.chords.tokens import QUALITIES
from ...encodings.controls import KIND, NO_KIND
from ...key import MODES, OCTAVE, Key
from ...kind import KINDS
from ...melody import HIGHEST_PITCH, Floats, Melody

# A meter is well learnt from this many melodies, or from this share of a style's.
_ENOUGH_MELODIES, _ENOUGH_SHARE = 30, 0.1
# These are so alike that a model which has met one at all can write in it.
_EVERYDAY_METERS = ("4/4", "2/2", "2/4", "3/4", "6/8", "9/8", "12/8")
# The rarest chords and lengths, which together make up the rest, were met too seldom to be learnt.
_LEARNT_SHARE = 0.995
_USUAL_SPAN_QUANTILE = 0.95
_LEAST_SHARE_WITH_CHORDS = 0.2
# Past this many notes a model no longer sees how its melody began, and drifts until it has used all the span allowed.
_LONG_MELODY_NOTES = 200


@dataclass(frozen=True)
class StyleProfile:
    """The training melodies of one style. Each dict counts melodies, but `pitches` counts notes."""

    style: str | None
    stage: int  # 0 for a model's first training, and one more for each fine-tuning
    melodies: int
    with_chords: int
    meters: dict[str, int]  # any that a melody has, not only its first
    kinds: dict[str, int]
    keys: dict[str, int]
    pitches: dict[str, int]
    bars: Sequence[int]  # the fewest and the most
    span: int  # the semitones from lowest note to highest that 95% of the melodies keep within
    spans_of_long_melodies: Sequence[int] = ()  # likewise for each quarter of them

    @classmethod
    def of(cls, melodies: Sequence[Melody], style: str | None = None, stage: int = 0) -> Self:
        """Every melody must have notes."""
        bars = [Bars(melody).count for melody in melodies]
        pitches = np.bincount(np.concatenate([melody.pitches for melody in melodies]))
        spans = np.quantile([np.ptp(melody.pitches) for melody in melodies], [0.25, 0.5, 0.75, _USUAL_SPAN_QUANTILE])
        are_long = np.median([len(melody) for melody in melodies]) > _LONG_MELODY_NOTES
        return cls(
            style,
            stage,
            melodies=len(melodies),
            with_chords=sum(bool(melody.chords) for melody in melodies),
            meters=dict(Counter(name for melody in melodies for name in sorted(set(map(str, melody.meters))))),
            kinds=dict(Counter(kind for kind in map(KIND.read, melodies) if kind != NO_KIND)),
            keys=dict(Counter(str(find_key(melody)) for melody in melodies)),
            pitches={str(pitch): count for pitch, count in enumerate(pitches.tolist()) if count},
            bars=[min(bars), max(bars)],
            span=round(spans[-1]),
            spans_of_long_melodies=[round(span) for span in spans] if are_long else [],
        )

    @property
    def has_chords(self) -> bool:
        return self.with_chords >= _LEAST_SHARE_WITH_CHORDS * self.melodies

    @cached_property
    def pitch_shares(self) -> Floats:
        """The share of the notes on each MIDI pitch."""
        counts = np.array([self.pitches.get(str(pitch), 0) for pitch in range(HIGHEST_PITCH + 1)])
        return np.asarray(counts / counts.sum())

    @cached_property
    def key_counts(self) -> dict[Key, int]:
        return {Key.parse(name): count for name, count in self.keys.items()}


@dataclass(frozen=True)
class Repertoire:
    """Early checkpoints have only the first three fields."""

    kinds: list[str]
    modes: list[str]
    meters: list[str]
    profiles: list[StyleProfile] = field(default_factory=list)
    chords: list[str] = field(default_factory=list)  # as they would be in a key of no sharps or flats
    lengths: list[int] = field(default_factory=list)  # of notes, in ticks

    @classmethod
    def of_model(cls, model: Any) -> Self | None:
        """None for a model whose config does not say."""
        saved = getattr(model.config, "repertoire", None)
        if not saved:
            return None
        return cls(**saved | {"profiles": [StyleProfile(**profile) for profile in saved.get("profiles", ())]})

    @classmethod
    def record(cls, model: Any, melodies: Iterable[Melody]) -> None:
        """Add the melodies to what the model's config says that it has learnt. A second call records a fine-tuning."""
        before = cls.of_model(model)
        stage = 1 + max((profile.stage for profile in before.profiles), default=0) if before else 0
        model.config.repertoire = asdict((before or cls([], [], [])).with_melodies(melodies, stage))

    def with_melodies(self, melodies: Iterable[Melody], stage: int = 0) -> Self:
        by_style: dict[str | None, list[Melody]] = defaultdict(list)
        for melody in filter(len, melodies):
            by_style[melody.style].append(melody)
        added = [StyleProfile.of(group, style, stage) for style, group in by_style.items()]
        chords = [_usual(_chord_names(group)) for group in by_style.values()]
        lengths = [_usual(np.concatenate([each.durations for each in group]).tolist()) for group in by_style.values()]
        return type(self)(
            kinds=sorted({*self.kinds, *(kind for profile in added for kind in profile.kinds)}),
            modes=sorted({*self.modes, *(key.mode for profile in added for key in profile.key_counts)}),
            meters=sorted({*self.meters, *(meter for profile in added for meter in profile.meters)}),
            profiles=[*self.profiles, *added],
            chords=sorted(set(self.chords).union(*chords)),
            lengths=sorted(set(self.lengths).union(*lengths)),
        )

    @property
    def latest_profiles(self) -> list[StyleProfile]:
        """Those of the music that the model was last trained on."""
        return [profile for profile in self.profiles if profile.stage == self.profiles[-1].stage]

    def profile(self, style: str | None) -> StyleProfile | None:
        """A style's latest profile. For a style that has none, that of the most melodies in the last training."""
        own = [profile for profile in self.profiles if style and profile.style == style]
        return own[-1] if own else max(self.latest_profiles, key=lambda profile: profile.melodies, default=None)

    @cached_property
    def well_learnt_meters(self) -> list[str]:
        """The commonest come first."""
        counts = Counter(dict.fromkeys((meter for meter in _EVERYDAY_METERS if meter in self.meters), 0))
        for profile in self.profiles:
            enough = min(_ENOUGH_MELODIES, _ENOUGH_SHARE * profile.melodies)
            counts.update({meter: count for meter, count in profile.meters.items() if count >= enough})
        return [meter for meter, _ in counts.most_common()]

    def knows_chord(self, chord: Chord, key: Key | None) -> bool:
        """Whether the model learnt a chord in this key, or with no key on any root.

        With no record of its chords, it is taken to know those whose quality is one token, over any of their notes.
        """
        if not self.chords:
            return chord.quality in QUALITIES and chord.bass in (None, *chord.notes)
        shifts = [key.shift_to_white_keys] if key else range(OCTAVE)
        return any(_sound_of(chord, shift) in self._chord_sounds for shift in shifts)

    @cached_property
    def _chord_sounds(self) -> set[tuple[object, ...]]:
        return {_sound_of(Chord.parse(name)) for name in self.chords}


# For a model whose config says nothing.
UNKNOWN = Repertoire(list(KINDS), list(MODES), list(_EVERYDAY_METERS))


def _sound_of(chord: Chord, shift: int = 0) -> tuple[object, ...]:
    """What two spellings of a chord share, once it is moved by some semitones."""
    moved = chord.transpose(shift)
    return moved.root_class, moved.quality, moved.bass_class


def _chord_names(melodies: Iterable[Melody]) -> list[str]:
    names: list[str] = []
    for melody in melodies:
        if melody.chords:
            key = find_key(melody)
            names += [str(chord.transpose(key.shift_to_white_keys, -key.fifths)) for chord in melody.chords]
    return names


def _usual(values: Sequence[Any]) -> list[Any]:
    """The commonest values, which make up nearly all of them."""
    counted = Counter(values).most_common()
    needed = np.searchsorted(np.cumsum([count for _, count in counted]), _LEARNT_SHARE * len(values)) + 1
    return [value for value, _ in counted[:needed]]
