"""The key signature that a melody is written in, and the letter that each of its notes takes."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ..analysis.keys import find_key
from ..chord import Chord
from ..key import MAX_SIGNATURE, MODES, OCTAVE, Key, fifths_of, spell
from ..melody import Melody
from ..page import Marking
from ..page.markings import named_note

# Places on the line of fifths, from the major tonic of the signature. The names are those of C major.
_F, _B, _F_SHARP, _G_SHARP, _A_SHARP = -1, 5, 6, 8, 10
# Places from C itself, past which accidentals are double.
_F_FLAT, _B_SHARP = -8, 12
_LEADING_NOTE = 5  # fifths above the tonic


class Spelling(NamedTuple):
    """A pitch as a white key and the semitones added to it."""

    letter: str
    natural: int
    accidental: int


class Speller:
    """Spells a melody's notes as a sheet is written from start to end: as their writer did, or else to suit the key."""

    def __init__(self, melody: Melody) -> None:
        self._melody = melody
        self._ends = melody.ends.tolist()
        self.key = written_key(melody)
        self._in_key = spell_notes(melody, self.key._replace(mode=find_key(melody).mode))  # files say "major" for any
        self._by_key = {self.key: self._in_key}
        self._settled: dict[int, Spelling] = {}  # by note, so that tied heads agree across a change of key

    def follow(self, markings: Sequence[Marking], ticks: Sequence[int]) -> Key | None:
        """Take in the markings of a symbol that is played at some ticks. Returns the key, if it changes there."""
        before = self.key
        for marking in markings:
            if marking.kind == "key":
                self.key = with_signature(Key.parse(marking.text))
            elif marking.kind == "spelling":
                spelling = Spelling(*named_note(marking.text))
                self._settled |= {bisect_right(self._ends, tick): spelling for tick in ticks}
        if self.key not in self._by_key:
            self._by_key[self.key] = spell_notes(self._melody, self.key)
        self._in_key = self._by_key[self.key]
        return None if self.key == before else self.key

    def at(self, tick: int) -> Spelling:
        """The note that sounds at a tick."""
        note = bisect_right(self._ends, tick)
        return self._settled.setdefault(note, self._in_key[note])


def written_key(melody: Melody) -> Key:
    """The melody's own key, or else the one found."""
    return with_signature(melody.key or find_key(melody))


def with_signature(key: Key) -> Key:
    """The key, respelt if it has more than seven sharps or flats."""
    return key if abs(key.fifths) <= MAX_SIGNATURE else key.transpose(1).transpose(-1)


def spell_notes(melody: Melody, key: Key) -> list[Spelling]:
    """Notes outside the key are sharps where they rise by a semitone, and flats where they fall by one.

    One that belongs to its chord is spelt as the chord has it.

    >>> tune = Melody.from_dict({"notes": [[n, 1, pitch] for n, pitch in enumerate([67, 68, 69, 68, 67])]})
    >>> [(note.letter, note.accidental) for note in spell_notes(tune, Key(0))]
    [('G', 0), ('G', 1), ('A', 0), ('A', -1), ('G', 0)]
    """
    spellings = []
    step = 0  # to the next pitch that differs
    following = None
    for onset, pitch in zip(melody.onsets[::-1].tolist(), melody.pitches[::-1].tolist(), strict=True):
        if following is not None and following != pitch:
            step = following - pitch
        following = pitch
        place = _place(pitch, step, key)
        if melody.chords and not _F <= place - key.fifths <= _B:
            place = _place_in_chord(place, melody.chord_at(onset))
        spellings.append(_spelling(pitch, place))
    return spellings[::-1]


@cache
def _spelling(pitch: int, place: int) -> Spelling:
    letter, accidental = spell(place)
    return Spelling(letter, pitch - accidental, accidental)


def _place_in_chord(place: int, chord: Chord | None) -> int:
    """The chord's own name for a note, unless that has a double accidental."""
    same = (note for note in (chord.notes if chord else ()) if (note - place) % OCTAVE == 0)
    return next((note for note in same if _F_FLAT <= note <= _B_SHARP), place)


def _place(pitch: int, step: int, key: Key) -> int:
    """Where a note stands on the line of fifths."""
    place = fifths_of(pitch, key.fifths + _F)
    degree = place - key.fifths
    if degree <= _B or degree == MODES[key.mode] + _LEADING_NOTE:
        return place
    if degree == _F_SHARP:  # the raised fourth of a major key, and the raised sixth of a minor one
        is_sharp = True
    elif degree == _A_SHARP:  # the flat seventh of a major key is at home whichever way it moves
        is_sharp = step == 1 and key.mode != "major"
    elif abs(step) == 1:
        is_sharp = step == 1
    else:
        is_sharp = degree <= _G_SHARP
    if place > _B_SHARP or (not is_sharp and place - OCTAVE >= _F_FLAT):
        return place - OCTAVE
    return place
