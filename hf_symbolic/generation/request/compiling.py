"""Step 3 of a request: turn its outline into constraints, and into the tokens that a melody opens with."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...codec import MelodyCodec
from ...encodings.chords.timing import ChordTimes
from ...encodings.chords.tokens import WithChords
from ...encodings.controls import KEY, KIND, STYLE
from ...encodings.form.frozen import MAX_PART_BARS, PART_COSTS
from ...encodings.form.writer import MAX_LETTERS, writable_key
from ...encodings.player import SILENCE, Player
from ...errors import EncodingError, UserError
from ...key import OCTAVE
from ...kind import KINDS
from ...melody import MAX_BARS, QUARTER, REST, Melody, Meter, to_steps, to_ticks
from ..constraints.base import Constraint
from ..constraints.chords import ChordsAmong, EndOnChordTones, KeepChords
from ..constraints.keep import KeepMeters, KeepNotes, KeepRhythm, WholeNotes
from ..constraints.parts import Parts
from ..constraints.pitch import Endings, EndOn, EndOnOwnTonic, InPlannedScale, MaxSpan, Pitches, ReachGoals
from ..constraints.plan import FixedControl, PlanBars, PlanParts
from ..constraints.time import ClearStart, Excerpt, FixedMeter, Length, MetersAmong
from ..decoding.row import Task
from .chord_layout import blank_bars
from .moving import Move
from .outline import Outline
from .prompts import Copy, Prompt
from .repertoire import Repertoire, StyleProfile
from .settings import ALL_PITCHES

# A collection of fewer melodies shows only a part of its range and length, so its limits are widened.
_FEW_MELODIES, _SPARE_SEMITONES, _SPARE_LENGTH = 20, 2, 1.25
_NO_MOVE = Move()


def task_for(
    outline: Outline, tokenizer: MelodyCodec, repertoire: Repertoire, move: Move = _NO_MOVE, span: int | None = None
) -> Task:
    """`span` is in place of the collection's usual one."""
    resolution = tokenizer.settings.resolution
    moved = _moved(outline, move, resolution)
    extent, endings = _extent(moved, tokenizer)
    ending = [EndOn(moved.key.tonic_class, endings)] if moved.key and moved.request.key else []
    constraints: dict[tuple[str, ...], Sequence[Constraint]] = {  # by the settings that they come from
        ("prompt",): _prompt(moved, tokenizer),
        ("meter",): [*_meter(moved, resolution), *move.constraints(resolution)],
        ("rhythm", "form", "bars"): extent,
        ("lowest", "highest", "in_scale"): _pitches(moved, resolution),
        ("key", "form"): [*ending, *_planned_key(moved, tokenizer)],
        ("kind", "style"): _kind_and_style(moved, tokenizer),
        ("chords",): _chords(moved, tokenizer, repertoire),
        (): _collection_limits(moved, tokenizer, repertoire.profile(moved.style), move, span),
    }
    asked = vars(outline.request) | {"prompt": outline.prompt}
    return Task(
        opening=_opening(moved, tokenizer, repertoire),
        constraints=[constraint for group in constraints.values() for constraint in group],
        cadences=[*ending, *_cadences(moved, tokenizer, endings)],
        avoided=_unlearnt_lengths(moved, tokenizer, repertoire, move),
        start=_steps(moved.start, resolution),
        causes={each: [name for name in names if asked[name]] for names in constraints for each in constraints[names]},
    )


def _moved(outline: Outline, move: Move, resolution: int) -> Outline:
    """The outline as the model gets it: moved, and rounded to the tokenizer's grid."""

    def tick_there(tick: int) -> int:
        return int(to_ticks(to_steps(move.ticks_there(tick), resolution), resolution))

    def there(melody: Melody | None, octaves: int = 0) -> Melody | None:
        further = replace(move, semitones=move.semitones + OCTAVE * octaves)
        return melody and further.there(melody).quantize(resolution).melody

    meters, prompt, backing = move.host_meters or outline.meters, outline.prompt, outline.backing
    if prompt and (melody := there(prompt.melody, move.prompt_octaves)):
        prompt = Prompt(melody, max(tick_there(prompt.stop), melody.end), prompt.has_pickup, meters)
    return replace(
        outline,
        prompt=prompt,
        rhythm=there(outline.rhythm and _on_one_pitch(outline.rhythm, move)),
        meters=meters,
        copies=[Copy(*map(tick_there, copy)) for copy in outline.copies],
        backing=there(backing and _on_one_pitch(backing, move)),
        key=outline.key and outline.key.transpose(move.semitones),
        pitches=[pitch + move.semitones for pitch in outline.pitches if pitch + move.semitones in ALL_PITCHES],
    )


def _on_one_pitch(melody: Melody, move: Move) -> Melody:
    """For a melody whose pitches mean nothing, so that the move cannot take them out of MIDI's range."""
    return replace(melody, pitches=np.full(len(melody), max(-move.semitones, 0)))


def _steps(tick: int, resolution: int) -> int:
    return int(to_steps(tick, resolution))


def _through_stop(prompt: Prompt) -> Melody:
    """The prompt and one more note, so that it has all its bars even if the last are silent."""
    melody = prompt.melody
    return replace(
        melody,
        onsets=np.append(melody.onsets, prompt.stop),
        ends=np.append(melody.ends, prompt.stop + QUARTER),
        pitches=np.append(melody.pitches, melody.pitches[-1]),
        meters=prompt.meters,
    )


def _prompt(outline: Outline, tokenizer: MelodyCodec) -> list[Constraint]:
    if not (prompt := outline.prompt):
        return []
    resolution = tokenizer.settings.resolution
    is_in_repeat = any(copy.start < prompt.stop for copy in outline.copies)  # the form then says if the note goes on
    kept = KeepNotes(prompt.melody, prompt.stop, resolution, may_tie=is_in_repeat)
    # With a plan, the prompt's tokens are drawn too, since they depend on it.
    return [kept, WholeNotes(_through_stop(prompt), prompt.stop, resolution)] if tokenizer.has_plan else [kept]


def _meter(outline: Outline, resolution: int) -> list[Constraint]:
    """With none named, the model chooses one of the kind's. It keeps to its choice if the bars are counted."""
    if len(outline.meters) > 1:
        return [KeepMeters(blank_bars(outline.meters), None, resolution)]
    meters = outline.meters or [Meter.parse(name) for name in KINDS.get(outline.kind or "", ())]
    is_fixed = meters or (outline.bars and not outline.request.excerpt)
    return [FixedMeter([meter.signature for meter in meters])] if is_fixed else []


def _extent(outline: Outline, tokenizer: MelodyCodec) -> tuple[list[Constraint], Endings | None]:
    """The constraints on where the melody starts and ends, and the times by which its last note is chosen."""
    request, resolution = outline.request, tokenizer.settings.resolution
    plan = _planned_extent(outline) if tokenizer.has_plan else []
    if outline.rhythm:
        rhythm = _kept_rhythm(outline.rhythm, outline.copies, resolution)
        spelling = [WholeNotes(outline.rhythm, outline.rhythm.end, resolution)] if tokenizer.has_plan else []
        return [rhythm, *spelling, *plan], rhythm.endings
    if not outline.bars:
        return plan, None
    if request.excerpt:
        return [Excerpt(outline.bars, outline.has_pickup), *plan], None
    start = [] if outline.prompt else [ClearStart(outline.has_pickup)]
    if not outline.parts:
        length = Length(outline.bars, outline.has_pickup, _steps(outline.start, resolution))
        return [length, *start, *plan], length.endings
    parts = Parts(outline.parts, request.bars_of_a_part, outline.prompt and _steps(outline.prompt.origin, resolution))
    if outline.prompt and not _takes(parts, outline.prompt.melody, resolution):
        form = f"{request.form} with parts of {request.bars_of_a_part} bars"
        raise UserError(f"the prompt does not fit {form}: use fewer of its bars, or another form")
    return [parts, *start, *plan], parts.endings


def _kept_rhythm(rhythm: Melody, copies: list[Copy], resolution: int) -> KeepRhythm:
    repeats = {
        _steps(onset, resolution): _steps(onset - copy.start + copy.source, resolution)
        for copy in copies
        for onset in rhythm.onsets[slice(*rhythm.onsets.searchsorted([copy.start, copy.stop]))].tolist()
    }
    return KeepRhythm(rhythm, resolution, repeats)


def _takes(constraint: Constraint, melody: Melody, resolution: int) -> bool:
    """Whether a constraint allows a melody's notes, played in its opening meter."""
    player = Player(resolution, melody.meter)
    edges, sounds = melody.spans()
    return all(
        player.play([SILENCE if sound == REST else ("note", sound), ("wait", steps)], constraint.allows)
        for steps, sound in zip(np.diff(to_steps(edges, resolution)).tolist(), sounds.tolist(), strict=True)
    )


def _planned_extent(outline: Outline) -> list[Constraint]:
    if not outline.bars:
        least = outline.prompt and outline.prompt.bars_started + 1
        return [PlanBars(range(least, MAX_BARS), outline.has_pickup)] if least else []
    most = MAX_BARS if outline.request.excerpt else outline.bars
    plan: list[Constraint] = [PlanBars(range(outline.bars, most + 1), outline.has_pickup)]
    if outline.parts and _can_plan_parts(outline):
        plan.append(PlanParts(outline.parts, outline.request.bars_of_a_part))
    return plan


def _can_plan_parts(outline: Outline) -> bool:
    """If not, the model plans parts of its own, and the form is only enforced."""
    bars = outline.request.bars_of_a_part
    if bars > MAX_PART_BARS or max(part.letter for part in outline.parts) >= MAX_LETTERS - 1:
        return False
    # A plan can give a part a new ending only if the part is long enough, and then copies its chords too.
    is_varied = any(part.bars_like_letter < bars for part in outline.parts)
    return not is_varied or (PART_COSTS.fewest_repeated_bars(bars) < bars and not outline.backing)


def _pitches(outline: Outline, resolution: int) -> list[Constraint]:
    constraints: list[Constraint] = [InPlannedScale()] if outline.request.in_scale and not outline.key else []
    if len(outline.pitches) < len(ALL_PITCHES):
        given = [(0, outline.start), *(copy[1:] for copy in outline.copies)] if outline.prompt else []
        constraints.append(Pitches(outline.pitches, [range(*to_steps(ticks, resolution)) for ticks in given]))
    return constraints


def _planned_key(outline: Outline, tokenizer: MelodyCodec) -> list[Constraint]:
    """The plan's key decides which pitches have tokens, so it must hold the prompt's."""
    if not outline.key or not tokenizer.has_plan:
        return []
    given = outline.prompt.melody.pitches if outline.prompt else np.zeros(0, dtype=np.int64)
    return [FixedControl(KEY.name, [writable_key(outline.key, given)])]


def _kind_and_style(outline: Outline, tokenizer: MelodyCodec) -> list[Constraint]:
    controls = {KIND.name: outline.kind, STYLE: outline.style} if tokenizer.has_plan else {}
    return [FixedControl(name, [value]) for name, value in controls.items() if value]


def _has_chords(outline: Outline, tokenizer: MelodyCodec, repertoire: Repertoire) -> bool:
    """A model that knows chords writes a lead sheet, unless its prompt or its style has none."""
    if not tokenizer.settings.chords or outline.backing:
        return bool(outline.backing)
    profile = repertoire.profile(outline.style)
    return bool(outline.prompt.melody.chords) if outline.prompt else not profile or profile.has_chords


def _chords(outline: Outline, tokenizer: MelodyCodec, repertoire: Repertoire) -> list[Constraint]:
    encoding, prompt = tokenizer.grammar.encoding, outline.prompt
    if not isinstance(encoding, WithChords):
        return []
    if outline.backing or not _has_chords(outline, tokenizer, repertoire):
        return [KeepChords(encoding, outline.backing or blank_bars((Meter(),)))]
    kept = [KeepChords(encoding, _through_stop(prompt), prompt.stop)] if prompt else []
    return [*kept, ChordsAmong(repertoire.knows_chord)]


def _collection_limits(
    outline: Outline, tokenizer: MelodyCodec, profile: StyleProfile | None, move: Move, span: int | None
) -> list[Constraint]:
    """A fine-tuned model knows more than its collection. Where the request is silent, it keeps to the collection."""
    if not profile or not profile.stage or outline.prompt:
        return []
    is_small = profile.melodies < _FEW_MELODIES
    limits: list[Constraint] = []
    if outline.request.pitches == ALL_PITCHES:
        used, spare = profile.pitch_shares.nonzero()[0] + move.semitones, _SPARE_SEMITONES * is_small
        spare = max(spare, -((int(np.ptp(used)) - OCTAVE) // 2))  # an octave at least, so that any key has its tonic
        limits.append(Pitches(range(used[0] - spare, used[-1] + spare + 1)))
        limits.append(MaxSpan(max((span or profile.span) + spare, OCTAVE)))
    if not outline.meters and not outline.kind and not tokenizer.settings.meter:
        limits.append(MetersAmong({Meter.parse(name).signature for name in profile.meters}))
    if not outline.bars and tokenizer.has_plan:
        (fewest, most), factor = profile.bars, _SPARE_LENGTH if is_small else 1
        limits.append(PlanBars(range(int(fewest / factor), int(max(most, 1) * factor) + 1)))
    return limits


def _cadences(outline: Outline, tokenizer: MelodyCodec, endings: Endings | None) -> list[Constraint]:
    start = _steps(outline.start, tokenizer.settings.resolution)
    if outline.backing:
        return [EndOnChordTones(ChordTimes(tokenizer.grammar.encoding, outline.backing), endings, start)]
    if tokenizer.has_plan:
        return [ReachGoals(start)]
    return [EndOnOwnTonic(endings)] if endings and not outline.request.key else []


def _unlearnt_lengths(outline: Outline, tokenizer: MelodyCodec, repertoire: Repertoire, move: Move) -> set[int]:
    """The tokens of note lengths that a model falls back on when music is strange to it, and then cannot leave."""
    if not repertoire.lengths or not (outline.meters or outline.request.pitches != ALL_PITCHES):
        return set()
    resolution, spellings = tokenizer.settings.resolution, tokenizer.grammar.vocabulary.spellings
    stretch = min(move.borrowings[-1].stretch, 1) if move.borrowings else 1
    is_exact = stretch == 1 and not move.constraints(resolution)  # a triplet does not survive the cut of a bar
    learnt = {*repertoire.lengths, QUARTER // 3, 2 * QUARTER // 3} if is_exact else set()
    return {
        tokens[0]
        for kind in ("length", "duration")
        for steps, tokens in spellings.get(kind, {}).items()
        if isinstance(steps, int) and len(tokens) == 1
        if (ticks := steps * QUARTER // resolution) not in learnt and ticks * stretch % (QUARTER // 4)
    }


def _opening(outline: Outline, tokenizer: MelodyCodec, repertoire: Repertoire) -> list[int]:
    encoding, prompt = tokenizer.grammar.encoding, outline.prompt
    has_given_chords = outline.backing or (prompt and prompt.melody.chords and tokenizer.settings.chords)
    if prompt and not tokenizer.has_plan:
        opening = _encoded(prompt, outline.backing, tokenizer)
    elif has_given_chords:
        return tokenizer.encode_opening()  # the first chord may be due among the opening's tokens
    else:
        opening = tokenizer.encode_opening(outline.meters[0] if outline.meters else None, outline.style)
    is_lead_sheet = isinstance(encoding, WithChords) and _has_chords(outline, tokenizer, repertoire)
    return encoding.as_lead_sheet(opening) if isinstance(encoding, WithChords) and is_lead_sheet else opening


def _encoded(prompt: Prompt, backing: Melody | None, tokenizer: MelodyCodec) -> list[int]:
    melody = _through_stop(prompt)
    bars = melody.bar_lines.tolist().index(prompt.stop) if prompt.stop in melody.bar_lines else None
    melody = melody if bars else prompt.melody
    try:
        return tokenizer.encode_prompt(replace(melody, chords=backing.chords) if backing else melody, bars)
    except EncodingError as error:
        raise EncodingError(f"the prompt cannot be encoded: {error}") from error
