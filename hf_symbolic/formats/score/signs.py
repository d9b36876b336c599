"""The names that a page gives to decorations, dynamics and what it leaves out, whatever the format."""

from collections import Counter
from collections.abc import Sequence

from ...key import Key
from ...page.markings import fifths_moved, note_name, transposed_name
from .bars import NoteMarking

# Each decoration has its name in ABC. This is where it stands in MusicXML's <notations>, with any text.
DECORATIONS = {
    "staccato": "articulations/staccato",
    "wedge": "articulations/staccatissimo",
    "tenuto": "articulations/tenuto",
    "accent": "articulations/accent",
    "marcato": "articulations/strong-accent",
    "breath": "articulations/breath-mark",
    "slide": "articulations/scoop",
    "trill": "ornaments/trill-mark",
    "turn": "ornaments/turn",
    "invertedturn": "ornaments/inverted-turn",
    "lowermordent": "ornaments/mordent",
    "uppermordent": "ornaments/inverted-mordent",
    "upbow": "technical/up-bow",
    "downbow": "technical/down-bow",
    "open": "technical/open-string",
    "thumb": "technical/thumb-position",
    "snap": "technical/snap-pizzicato",
    "plus": "technical/stopped",
    **dict.fromkeys("012345", "technical/fingering"),
    "arpeggio": "arpeggiate",
    "fermata": "fermata",
    "invertedfermata": "fermata",
    "roll": "ornaments/turn",  # MusicXML has no roll
}
DYNAMICS = frozenset(
    {sign * count for sign in "pf" for count in range(1, 7)}
    | {"mp", "mf", "sf", "sfp", "sfpp", "fp", "rf", "rfz", "sfz", "sffz", "fz"}
)
MAX_VERSES = 99
# What a page counts as left out.
OTHER_PARTS = "other parts"
LOWER_NOTES = "notes under the melody"
UNKNOWN_SIGNS = "unknown signs"
STRAY_SYLLABLES = "syllables with no note"


def counts_of(left_out: Counter[str]) -> tuple[tuple[str, int], ...]:
    return tuple((name, count) for name, count in left_out.items() if count)


def sounding_name(natural: int, pitch: int, shift: int, written_key: Key | None) -> str:
    """The name of a written note in a part that sounds `shift` semitones higher."""
    name = note_name(natural, pitch)
    return transposed_name(name, shift, fifths_moved(written_key, shift)) if shift else name


def has_kind(markings: Sequence[NoteMarking], *kinds: str) -> bool:
    return any(kind in kinds for kind, _, _ in markings)
