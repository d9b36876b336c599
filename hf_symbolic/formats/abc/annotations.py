"""The markings of one ABC voice, from the symbols that stand before and after its notes."""

import math
import re
from collections import Counter

from ...page.markings import MarkingKind
from ..score.bars import MAX_MARKINGS, Note, NoteMarking
from ..score.signs import DYNAMICS, UNKNOWN_SIGNS, has_kind, sounding_name
from .chords import ANNOTATION_SIGNS
from .fields import parse_text
from .markings import SIGNS, usual_grace_value
from .state import FieldState
from .symbols import GRACE_SYMBOL, parse_note

_SLUR_START: NoteMarking = ("slur-start", "", 0)
_SLUR_STOP: NoteMarking = ("slur-stop", "", 0)
_MOST_HALVINGS = 6  # of a whole note, which gives a 64th
_PLACEMENT = re.compile(r"^(?:@[-\d., ]*|[_^<>])")


class Annotations:
    """Markings wait in `state.waiting` until the next note or rest takes them."""

    def __init__(self, state: FieldState) -> None:
        self.state = state
        self.waiting = state.waiting
        self.open_slurs = 0
        self.left_out: Counter[str] = Counter()

    def add(self, marking: NoteMarking) -> None:
        if marking not in self.waiting:
            self.waiting.append(marking)

    def sign(self, name: str) -> None:
        if marking := SIGNS.get(name):
            self.add(marking)
        elif name and name != "trill)":
            self.left_out[UNKNOWN_SIGNS] += 1

    def words(self, quoted: str) -> None:
        text = parse_text(_PLACEMENT.sub("", quoted).replace("\\n", " ")).strip()
        if text in DYNAMICS and quoted.startswith(ANNOTATION_SIGNS):
            self.waiting.append(("dynamic", text, 0))
        elif text:
            self.waiting.append(("words", text, int(quoted.startswith("_"))))

    def start_slur(self) -> None:
        self.waiting.append(_SLUR_START)
        self.open_slurs = min(self.open_slurs + 1, MAX_MARKINGS)

    def stop_slur(self, note: Note | None) -> None:
        """A slur round one note joins it to its grace notes, or else says nothing."""
        if not note or not self.open_slurs:
            return
        self.open_slurs -= 1
        if self.open_slurs or _SLUR_START not in note.markings:
            note.markings += (_SLUR_STOP,)
            return
        note.markings = tuple(each for each in note.markings if each != _SLUR_START)
        if has_kind(note.markings, "grace", "slashed-grace"):
            note.markings += (("slur-start", "", 1), _SLUR_STOP)

    def grace_notes(self, text: str) -> None:
        """Their accidentals hold only within the braces."""
        state = self.state
        kind: MarkingKind = "slashed-grace" if text.startswith("{/") else "grace"
        symbols = [symbol for symbol in GRACE_SYMBOL.findall(text)[:MAX_MARKINGS] if symbol[0] not in '"!+']
        usual = usual_grace_value(sum(symbol not in "()" for symbol in symbols))
        place = sum(each[0].endswith("grace") for each in self.waiting)
        own: dict[str, int] = {}
        for symbol in symbols:
            if symbol == "(":
                self.waiting.append(("slur-start", "", place + 1))
                self.open_slurs = min(self.open_slurs + 1, MAX_MARKINGS)
            elif symbol != ")":
                accidental, letter, natural, length = parse_note(symbol)
                if accidental is None:
                    scope = natural if state.accidental_scope == "octave" else letter
                    accidental = own.get(letter, state.accidentals.get(scope, state.signature[letter]))
                own[letter] = accidental
                halvings = min(max(round(math.log2(usual / length)), 1), _MOST_HALVINGS)
                name = sounding_name(natural, natural + accidental, state.shift, state.key)
                self.waiting.append((kind, name, 2**halvings))
                place += 1
            elif self.open_slurs and place:
                self.waiting.append(("slur-stop", "", place))
                self.open_slurs -= 1

    def reach_bar_line(self, last: Note, is_final: bool = False) -> None:
        """Decorations and grace notes before a bar line belong to the last note. At the end, so do words."""
        staying: list[NoteMarking] = []
        for kind, text, number in self.waiting:
            if kind.endswith("grace"):
                last.markings += (("after-grace", text, number),)
            elif kind == "slur-stop":
                last.markings += (_SLUR_STOP,)
            elif kind in ("decoration", "hairpin-stop") or (is_final and kind in ("words", "dynamic")):
                if (kind, text, number) not in last.markings:
                    last.markings += ((kind, text, number),)
            else:
                staying.append((kind, text, 0 if kind == "slur-start" else number))
        self.waiting[:] = staying
