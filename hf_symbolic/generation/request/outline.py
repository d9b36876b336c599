"""Step 1 of a request: settle all that is known before a note is drawn, and refuse settings that are at odds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...analysis.bars import Bars
from ...analysis.chord_keys import key_of_chords
from ...chord import Chord
from ...codec import MelodyCodec
from ...encodings.controls import KIND
from ...errors import UserError
from ...formats.inputs import as_melody
from ...formats.progression import Progression, read_progression
from ...key import OCTAVE, Key, pitch_name
from ...kind import KINDS
from ...melody import HIGHEST_PITCH, Melody, Meter
from ..constraints.parts import AskedPart, parts_named
from .chord_layout import chord_encoding, lay_out_chords, with_copied_chords
from .prompts import Copy, Prompt
from .repertoire import Repertoire
from .settings import ALL_PITCHES, Request

# Semitones above the tonic that minor tunes use beside their scale.
_RAISED_SIXTH_AND_SEVENTH = (9, 11)
_NARROWEST_VOICE = 16  # semitones


@dataclass(frozen=True)
class Outline:
    """A melody's frame and its given music. What is empty or None is left to the model."""

    request: Request
    style: str | None
    prompt: Prompt | None
    rhythm: Melody | None
    meters: tuple[Meter, ...]
    has_pickup: bool | None
    bars: int | None  # full bars
    parts: list[AskedPart]
    copies: list[Copy]  # where the prompt's notes come again, or the rhythm's repeated bars
    backing: Melody | None  # blank bars under the given chords
    key: Key | None
    kind: str | None
    pitches: list[int]  # that new notes may have

    @property
    def start(self) -> int:
        """The tick at which new music starts."""
        return self.prompt.stop if self.prompt else 0


def outline_of(
    request: Request, given: Melody | None, tokenizer: MelodyCodec, repertoire: Repertoire, style: str | None
) -> Outline:
    _check_model(request, tokenizer, repertoire)
    if given is None and request.prompt_bars:
        raise UserError("prompt_bars needs a prompt")
    if given is not None and request.rhythm is not None:
        raise UserError("a rhythm is that of the whole tune, so it cannot go with a prompt")
    style = None if style is None else _style_named(style, tokenizer.settings.styles)
    part_bars = request.bars_of_a_part if request.form else None
    prompt = None if given is None else Prompt.of(given, request.prompt_bars, part_bars)
    whole = given if request.rhythm is None else as_melody(request.rhythm)
    rhythm = _rhythm_of(whole) if whole is not None and given is None else None
    if rhythm and rhythm.syllable_ticks and request.pitches == ALL_PITCHES:
        request = _for_the_same_singer(request, rhythm)
    progression = None if request.chords is None else read_progression(request.chords)
    if progression and whole and whole.chords and progression.timed == whole.chords and whole.trim() is not whole:
        progression = read_progression(whole.trim())  # a tune's own chords lose its silent first bars too

    meters = _meters(request, prompt, rhythm, progression) or _default_meters(request, tokenizer, repertoire, style)
    for meter in meters:
        tokenizer.encode_opening(meter._replace(tick=0))  # to refuse what it cannot hold
    has_pickup, bars = prompt.has_pickup if prompt else None, request.total_bars
    if rhythm:
        has_pickup, bars = Bars(rhythm).has_pickup, Bars(rhythm).count
    parts = parts_named(request.part_names, part_bars) if part_bars else []
    copies = prompt.copies(parts, part_bars) if prompt and part_bars else _repeats(rhythm) if rhythm else []

    backing = None
    if progression:
        has_pickup = progression.has_pickup if has_pickup is None else has_pickup
        least = prompt.bars_started + 1 if prompt else 1
        backing = lay_out_chords(progression, request, meters, has_pickup, bars, least)
        bars = backing.bars - has_pickup
        if prompt and prompt.melody.chords:
            backing = replace(backing, chords=with_chords_of_prompt(backing, prompt, copies, to_bar_line=True))
    if prompt and bars:
        _check_room(request, prompt, meters, bars)

    key = request.asked_key or (prompt.closing_key if prompt else None)
    if not key and backing and progression:
        key = key_of_chords(backing.chords, backing.end, progression.key, repertoire.modes)
    source = prompt.melody if prompt else rhythm
    kind = request.kind or (KIND.read(source) if source and KIND.read(source) in repertoire.kinds else None)
    pitches = _pitches(request, key, tokenizer, repertoire)
    return Outline(request, style, prompt, rhythm, meters, has_pickup, bars, parts, copies, backing, key, kind, pitches)


def _check_model(request: Request, tokenizer: MelodyCodec, repertoire: Repertoire) -> None:
    kind, fixed = request.kind, tokenizer.settings.meter
    if request.chords is not None:
        chord_encoding(tokenizer)
    if kind and fixed and KINDS[kind] and fixed not in KINDS[kind]:
        raise UserError(f"this model knows only {fixed}, and a {kind} is in {' or '.join(KINDS[kind])}")
    if kind and not tokenizer.has_plan:
        raise UserError(
            f"a model of {tokenizer.encoding} tokens knows no kinds of tune: ask for a meter, "
            "or train with the form encoding"
        )
    if kind and kind not in repertoire.kinds:
        raise UserError(f"the model learnt no {kind}: it knows {', '.join(repertoire.kinds) or 'no kinds of tune'}")


def _style_named(name: str, styles: Sequence[str]) -> str:
    matches = [style for style in styles if style.casefold() == str(name).strip().casefold()]
    if not matches:
        raise UserError(f"the model has no style {name!r}: it has {', '.join(styles) or 'none, but base does'}")
    return name if name in matches else matches[0]


def _rhythm_of(melody: Melody) -> Melody:
    if not len(melody):
        raise UserError("the rhythm has no notes")
    return melody.trim()


def _for_the_same_singer(request: Request, song: Melody) -> Request:
    """Keep to the song's range. A narrow one is widened evenly, so that any key has room."""
    lowest, highest = int(song.pitches.min()), int(song.pitches.max())
    spare = max(_NARROWEST_VOICE - (highest - lowest) + 1, 0) // 2
    return replace(request, lowest=max(lowest - spare, 0), highest=min(highest + spare, HIGHEST_PITCH))


def _repeats(melody: Melody) -> list[Copy]:
    """Every playing of a written bar but its first."""
    return [Copy(bar.playings[0][0], *playing) for bar in Bars(melody).sheet for playing in bar.playings[1:]]


def _meters(
    request: Request, prompt: Prompt | None, rhythm: Melody | None, progression: Progression | None
) -> tuple[Meter, ...]:
    """Those that the given music or the request names. They must agree with each other, and with the kind."""
    asked = request.asked_meter
    meters: tuple[Meter, ...] = (asked,) if asked else ()
    owner = ""
    if given := prompt or rhythm:
        meters, owner = given.meters, "the prompt" if prompt else "the rhythm"
        if asked and asked.signature != meters[-1].signature:
            raise UserError(f"{owner} is in {meters[-1]}, not {asked}")
    if progression and progression.meter:
        theirs = progression.meters or (progression.meter,)
        if meters and not {each.signature for each in meters} & {each.signature for each in theirs}:
            raise UserError(f"the chords are in {progression.meter}, not {meters[-1]}")
        if len(theirs) > 1:
            stop = prompt.stop if prompt else rhythm.end if rhythm else 0
            if request.form or (
                given and meters != tuple(each for each in theirs if each.tick < stop or each in meters)
            ):
                raise UserError(f"these chords have bars of their own lengths, which do not fit {owner or 'a form'}")
            if asked and any(each.signature != asked.signature for each in theirs):
                raise UserError(f"these chords change meter, so the tune cannot keep to {asked}")
        if len(theirs) > 1 or not meters:
            meters, owner = theirs, owner or "the progression"
    usual = KINDS.get(request.kind or "")
    if usual and meters and str(meters[-1]) not in usual:
        conflict = f"but {owner} is in" if owner else "not"
        raise UserError(f"a {request.kind} is in {' or '.join(usual)}, {conflict} {meters[-1]}")
    return meters


def _default_meters(
    request: Request, tokenizer: MelodyCodec, repertoire: Repertoire, style: str | None
) -> tuple[Meter, ...]:
    """Typed chords need a meter: the kind's, or else 4/4, if the style has it. Otherwise the model chooses."""
    if request.chords is None:
        return ()
    profile = repertoire.profile(style)
    learnt = sorted(profile.meters, key=lambda name: -profile.meters[name]) if profile else repertoire.meters
    usual = KINDS.get(request.kind or "") or ("4/4", *learnt)
    return (Meter.parse(tokenizer.settings.meter or next((name for name in usual if name in learnt), usual[0])),)


def _check_room(request: Request, prompt: Prompt, meters: tuple[Meter, ...], bars: int) -> None:
    if request.form:
        form = f"{request.form} with parts of {request.bars_of_a_part} bars"
        if prompt.bars_started >= bars:
            raise UserError(f"the prompt already fills {form}: use fewer of its bars")
        if len(meters) > 1:
            raise UserError(f"the prompt has bars of different lengths, so it does not fit {form}")
    elif prompt.bars_before(prompt.stop + prompt.melody.pickup + 1) > bars:  # a pickup makes up the last bar
        raise UserError(f"the prompt already fills {bars} bars: ask for more, or use fewer of its bars")


def with_chords_of_prompt(melody: Melody, prompt: Prompt, copies: list[Copy], to_bar_line: bool) -> tuple[Chord, ...]:
    """A melody's chords, with the prompt's own wherever it is played. Its last may hold on `to_bar_line`."""
    lines = melody.bar_lines

    def bar_line_from(tick: int) -> int:
        return max(int(lines[min(int(lines.searchsorted(tick)), melody.bars)]), tick)

    own = Copy(0, 0, bar_line_from(prompt.stop) if to_bar_line else prompt.stop)
    chords = with_copied_chords(melody.chords, own, prompt.melody.chords)
    for copy in copies:
        chords = with_copied_chords(chords, Copy(*map(bar_line_from, copy)), chords)
    return with_copied_chords(chords, own, prompt.melody.chords)


def _pitches(request: Request, key: Key | None, tokenizer: MelodyCodec, repertoire: Repertoire) -> list[int]:
    """Those of the range. A model that cannot be given the key is held to its scale, as any is by `in_scale`."""
    pitches, asked = list(request.pitches), request.asked_key
    span = f"from {pitch_name(pitches[0])} to {pitch_name(pitches[-1])}"
    if asked and not any(pitch % OCTAVE == asked.tonic_class for pitch in pitches):
        raise UserError(f"a tune in {asked} ends on {asked.tonic}, and there is none {span}")
    if request.in_scale and not key and not tokenizer.has_plan:
        raise UserError("in_scale needs a key or a prompt, since this model plans no key of its own")
    is_held_to_key = asked and not (tokenizer.has_plan and asked.mode in repertoire.modes)
    if key and (request.in_scale or is_held_to_key):
        steps = [*key.scale, *(_RAISED_SIXTH_AND_SEVENTH if key.mode == "minor" and not request.in_scale else ())]
        pitches = [pitch for pitch in pitches if (pitch - key.tonic_class) % OCTAVE in steps]
    if not pitches:
        raise UserError(f"in_scale leaves no note: {key} has none {span}")
    return pitches
