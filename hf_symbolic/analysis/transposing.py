"""Moving a tune by an interval, to a key, or into a range."""

import re
from dataclasses import dataclass, replace

from ..errors import UserError, check_whole_number
from ..key import MAX_SIGNATURE, MODES, OCTAVE, TRITONE, Key, parse_pitch, pitch_name
from ..melody import HIGHEST_PITCH, Melody
from ..page.markings import GRACES, Marking, transposed_name
from .keys import find_key


@dataclass(frozen=True)
class Transposition:
    """Where to move a tune. The mode stays, so the key "F" takes a minor tune to F minor.

    With `semitones` or `key`, the range chooses only the octave. Alone, it changes the key as little as it can.

    >>> tune = Melody.from_dict({"key": "E minor", "notes": [[0, 1, 64], [1, 1, 71]]})
    >>> moved = Transposition(key="G", highest="D4").apply(tune)
    >>> str(moved.key), moved.pitches.tolist()
    ('G minor', [55, 62])
    """

    semitones: int | None = None
    key: str | None = None
    lowest: int | str | None = None
    highest: int | str | None = None

    def __post_init__(self) -> None:
        if self.semitones is not None:
            check_whole_number("a transposition in semitones", self.semitones, -HIGHEST_PITCH, HIGHEST_PITCH)
            if self.key is not None:
                raise UserError("give a key or a number of semitones to transpose by, not both")
        if self.key is not None:
            Key.parse(self.key)
        lowest, highest = self._range
        if lowest > highest:
            raise UserError(f"the lowest note, {pitch_name(lowest)}, is above the highest, {pitch_name(highest)}")

    @property
    def _range(self) -> tuple[int, int]:
        lowest = 0 if self.lowest is None else parse_pitch(self.lowest, "lowest")
        return lowest, HIGHEST_PITCH if self.highest is None else parse_pitch(self.highest, "highest")

    def apply(self, melody: Melody) -> Melody:
        if self.key is None:
            shift = self._shift_in_range(melody, self.semitones)
            return melody.transpose(shift) if shift else melody
        own = melody.key or find_key(melody)
        wanted = _in_mode_of(own, self.key)
        nearest = (wanted.tonic_class - own.tonic_class + TRITONE) % OCTAVE - TRITONE
        return _spelt_in(wanted, replace(melody, key=own).transpose(self._shift_in_range(melody, nearest)))

    def _shift_in_range(self, melody: Melody, asked: int | None) -> int:
        if not len(melody) or (self.lowest is None and self.highest is None):
            return asked or 0
        (lowest, highest), bottom, top = self._range, int(melody.pitches.min()), int(melody.pitches.max())
        shifts = range(lowest - bottom, highest - top + 1)
        room = f"{pitch_name(lowest)} to {pitch_name(highest)}"
        if not shifts:
            raise UserError(f"it spans {top - bottom} semitones, and {room} holds only {highest - lowest}")
        if asked is None:
            return min(shifts, key=lambda shift: (min(shift % OCTAVE, -shift % OCTAVE), abs(shift)))
        octaves = [shift for shift in shifts if (shift - asked) % OCTAVE == 0]
        if not octaves:
            raise UserError(f"in that key it does not fit {room}: give the range alone to find a key that does")
        return min(octaves, key=lambda shift: abs(shift - asked))


def _in_mode_of(own: Key, name: str) -> Key:
    """The key on the named tonic in a tune's own mode. A mode that is named must have the same third."""
    named = Key.parse(name)
    names_mode = named.mode != "major" or re.search(r"M\s*$|(?i:maj|ion)", name)
    if names_mode and named.scale[2] != own.scale[2]:
        raise UserError(f"it is in {own}, and transposing keeps the mode: ask for {named.tonic} alone")
    return Key(named.fifths + MODES[named.mode] - MODES[own.mode], own.mode)


def _spelt_in(key: Key, melody: Melody) -> Melody:
    """The melody under the other name of its key, such as G flat for F sharp, if that is the one asked for."""
    fifths = key.fifths - (melody.key or key).fifths
    if not fifths or abs(key.fifths) > MAX_SIGNATURE:
        return melody

    def respelt(marking: Marking) -> Marking:
        if marking.kind == "spelling" or marking.kind in GRACES:
            return marking._replace(text=transposed_name(marking.text, 0, fifths))
        if marking.kind == "key":
            change = Key.parse(marking.text)
            return marking._replace(text=str(change._replace(fifths=change.fifths + fifths)))
        return marking

    page = melody.page and melody.page._replace(markings=tuple(map(respelt, melody.page.markings)))
    changes = [Key.parse(each.text) for each in page.markings if each.kind == "key"] if page else []
    if any(abs(change.fifths) > MAX_SIGNATURE for change in changes):
        return melody
    return replace(melody, key=key, chords=tuple(chord.transpose(0, fifths) for chord in melody.chords), page=page)
