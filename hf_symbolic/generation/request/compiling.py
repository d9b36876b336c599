"""From what was asked for to constraints, and to the tokens that a melody opens with."""

import math
import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...chord import NO_CHORD, Chord
from ...encodings.chords.tokens import WithChords
from ...encodings.controls import KEY, KIND
from ...encodings.form.writer import MAX_LETTERS, writable_key
from ...errors import EncodingError, UserError
from ...key import MODES, OCTAVE, Key
from ...kind import KINDS
from ...melody import HIGHEST_PITCH, Melody, Meter, to_steps
from ...notation.chord_keys import key_of_chords
from ...notation.keys import find_key
from ...notation.parts import MAX_PART_BARS, opens_with_pickup
from ...tokenizer import MelodyTokenizer
from ..constraints.base import Constraint
from ..constraints.chords import EndOnChordTones, KeepChords
from ..constraints.keep import KeepMeters, KeepNotes, WholeNotes
from ..constraints.parts import Parts
from ..constraints.pitch import EndOn, EndOnOwnTonic, InPlannedScale, Pitches, ReachGoals
from ..constraints.plan import PlanBars, PlanParts, Told
from ..constraints.time import ClearStart, Excerpt, FixedMeter, Length
from .chord_layout import Backing, backing_for
from .prompts import Prompt, Prompts, prompts_of
from .repertoire import Repertoire
from .settings import Request

# Semitones above the tonic that minor tunes use beside their scale.
_RAISED_SIXTH_AND_SEVENTH = (9, 11)


@dataclass
class Task:
    """All that is needed to draw a melody for a request."""

    opening: list[int]  # the constraints alone would lead to these tokens, but giving them saves drawing them
    constraints: list[Constraint] = field(default_factory=list)
    # These judge how a part ends. The sampler tries to meet them by drawing the last bars again.
    cadences: list[Constraint] = field(default_factory=list)
    labels: dict[str, Any] = field(default_factory=dict)  # fields of the melody, such as its key
    bars: int | None = None  # how many there will be, if that is known
    chords: tuple[Chord, ...] = ()  # as they were given, which tokens do not quite hold
    chords_stop: float = 0  # the tick from which the model's own chords count


def tasks_for(
    tokenizer: MelodyTokenizer, given: Prompts, request: Request, repertoire: Repertoire | None = None
) -> list[Task]:
    """A task for each melody of the prompt, or one if there is none."""
    if request.meter and repertoire and str(Meter.parse(request.meter)) not in repertoire.meters:
        warnings.warn(f"the model learnt {', '.join(repertoire.meters)}, and no {request.meter}", stacklevel=1)
    if given is None:
        if request.prompt_bars:
            raise UserError("prompt_bars needs a prompt")
        return [_TaskBuilder(tokenizer, request, None, repertoire).build()]
    prompts = prompts_of(given, request.prompt_bars, tokenizer.settings.resolution)
    return [_TaskBuilder(tokenizer, request, prompt, repertoire).build() for prompt in prompts]


class _TaskBuilder:
    def __init__(
        self, tokenizer: MelodyTokenizer, request: Request, prompt: Prompt | None, repertoire: Repertoire | None
    ) -> None:
        self.tokenizer, self.request, self.prompt, self.repertoire = tokenizer, request, prompt, repertoire
        self.resolution = tokenizer.settings.resolution
        self.start = int(to_steps(prompt.stop, self.resolution)) if prompt else 0  # where new music starts
        self.backing = backing_for(request, prompt, tokenizer, repertoire) if request.chords is not None else None
        if self.backing:
            self._take_bars_from(self.backing)
        self.task = Task(self._opening(), bars=self.request.total_bars)

    def _take_bars_from(self, backing: Backing) -> None:
        bars = backing.bars
        meter = str(bars.meter) if len(bars.meters) == 1 else None
        self.request = replace(self.request, meter=meter, bars=self.request.bars if self.request.form else bars.bars)
        if self.prompt:
            self.prompt = self.prompt._replace(whole=replace(self.prompt.whole, chords=bars.chords))

    def build(self) -> Task:
        if self.prompt:
            self._keep(self.prompt)
        self._fix_meter()
        extent = self._fix_extent()
        self._fix_kind()
        self._fix_key(extent)
        self._fix_pitches()
        if self.tokenizer.has_plan:
            self._plan_length()
        self._fix_chords(extent)
        if not self.backing:
            self._wish_for_cadences(extent)
        return self.task

    def _add(self, *constraints: Constraint) -> None:
        self.task.constraints += constraints

    def _opening(self) -> list[int]:
        meter = Meter.parse(self.request.meter) if self.request.meter else None
        if not self.prompt:
            return self.tokenizer.encode_opening(meter)
        if meter and self.prompt.used.meters != (meter,) and len(self.prompt.used):
            raise UserError(f"the prompt is in {' and '.join(map(str, self.prompt.used.meters))}, not {meter}")
        try:
            return self.tokenizer.encode_prompt(self.prompt.whole, self.prompt.bars)
        except EncodingError as error:
            raise EncodingError(f"the prompt cannot be encoded: {error}") from error

    def _keep(self, prompt: Prompt) -> None:
        melody = prompt.whole
        self._add(KeepNotes(melody, prompt.stop, self.resolution), KeepMeters(melody, prompt.stop, self.resolution))
        if self.tokenizer.has_plan:  # the prompt's tokens are drawn too, since they depend on the plan
            self._add(WholeNotes(melody, prompt.stop, self.resolution))
        labels = {"key": melody.key, "title": melody.title, "kind": melody.kind, "tempo": melody.tempo}
        self.task.labels |= {name: value for name, value in labels.items() if value}

    def _fix_meter(self) -> None:
        """A kind of tune brings its meters, unless the request or the prompt has one."""
        request = self.request
        meters = [request.meter] if request.meter else []
        if request.kind and not meters and not self.prompt:
            meters = list(KINDS[request.kind])
            fixed = self.tokenizer.settings.meter
            if fixed and meters and fixed not in meters:
                raise UserError(f"this model knows only {fixed}, and a {request.kind} is in {' or '.join(meters)}")
        if self.backing and len(self.backing.bars.meters) > 1:
            self._add(KeepMeters(self.backing.bars, self.backing.bars.end, self.resolution))
        elif meters or request.form:
            self._add(FixedMeter([Meter.parse(meter).signature for meter in meters]))

    def _fix_extent(self) -> Length | Parts | None:
        request, prompt = self.request, self.prompt
        extent: Length | Parts | None = None
        if request.form:
            extent = Parts(request.part_numbers, request.bars_of_a_part)
            if prompt:
                self._check_fits(prompt, extent)
        elif request.bars:
            if prompt and request.bars <= prompt.whole.bars and prompt.stop >= prompt.whole.bar_lines[request.bars]:
                raise UserError(f"the prompt already fills {request.bars} bars: ask for more, or use fewer of its bars")
            if request.excerpt:
                self._add(Excerpt(request.bars))
            else:
                extent = Length(request.bars)
        if extent:
            self._add(extent)
            if not self.start:
                self._add(ClearStart(self.backing.has_pickup if self.backing else None))
        return extent

    def _check_fits(self, prompt: Prompt, parts: Parts) -> None:
        total = len(parts.numbers) * parts.bars
        form = f"{self.request.form} with parts of {parts.bars} bars"
        if prompt.bars_started - self._has_pickup() >= total:
            raise UserError(f"the prompt already fills {form}: use fewer of its bars")
        if len(prompt.used.meters) > 1 or not prompt.suits(parts, self.resolution):
            raise UserError(f"the prompt does not fit {form}: use fewer of its bars, or another form")

    def _has_pickup(self) -> bool:
        return self.prompt is not None and len(self.prompt.used) > 0 and opens_with_pickup(self.prompt.used)

    def _plan_length(self) -> None:
        request = self.request
        pickup = self._has_pickup() and request.bars != 1 if self.start else None
        if self.backing:
            pickup = self.backing.has_pickup
        if request.form:
            numbers, bars = request.part_numbers, request.bars_of_a_part
            self._add(PlanBars(len(numbers) * bars, counts_pickup=False, pickup=pickup))
            if bars <= MAX_PART_BARS and max(numbers) < MAX_LETTERS - 1:
                self._add(PlanParts(numbers, bars))
        elif request.bars:
            self._add(PlanBars(request.bars, or_more=request.excerpt, pickup=pickup))
        elif self.prompt:
            self._add(PlanBars(self.prompt.bars_started + 1, or_more=True, pickup=pickup))

    def _fix_kind(self) -> None:
        kind = self.request.kind
        known = self.repertoire.kinds if self.repertoire else list(KINDS)
        if kind and not self.tokenizer.has_plan:
            raise UserError(
                f"a model of {self.tokenizer.encoding} tokens knows no kinds of tune: ask for a meter, "
                "or train with the form encoding"
            )
        if kind and kind not in known:
            raise UserError(f"the model learnt no {kind}: it knows {', '.join(known) or 'no kinds of tune'}")
        if kind:
            self.task.labels["kind"] = kind
        elif self.prompt and KIND.read(self.prompt.whole) in known:
            kind = KIND.read(self.prompt.whole)
        if kind and self.tokenizer.has_plan:
            self._add(Told(KIND.name, [kind]))

    def _fix_key(self, extent: Length | Parts | None) -> None:
        key = self.request.asked_key
        if key:
            ending = EndOn(key.tonic_class, extent.endings if extent else None)
            self._add(ending)
            self.task.cadences.append(ending)
        if label := key or self._key_of_chords:
            self.task.labels["key"] = label
        if self.tokenizer.has_plan and (planned := self._key_to_plan()):
            self._add(Told(KEY.name, [planned]))

    @cached_property
    def _key_of_chords(self) -> Key | None:
        """A prompt's notes say more of the key than chords do."""
        if not self.backing or (self.prompt and len(self.prompt.used)):
            return None
        bars, modes = self.backing.bars, self.repertoire.modes if self.repertoire else MODES
        return key_of_chords(bars.chords, bars.end, self.backing.key, modes)

    def _wish_for_cadences(self, extent: Length | Parts | None) -> None:
        if self.tokenizer.has_plan:
            self.task.cadences.append(ReachGoals(self.start))
        elif extent and not self.request.key:
            self.task.cadences.append(EndOnOwnTonic(extent.endings))

    def _fix_chords(self, extent: Length | Parts | None) -> None:
        """A model that knows chords writes a lead sheet, unless it goes on from a prompt that has none."""
        encoding, prompt = self.tokenizer.grammar.encoding, self.prompt
        if not isinstance(encoding, WithChords):
            if prompt and prompt.used.chords:
                self.task.chords = (*prompt.used.chords, NO_CHORD.at(prompt.stop))
            return
        if self.backing:
            kept = KeepChords(encoding, self.backing.bars)
            self.task.chords, self.task.chords_stop = self.backing.bars.chords, math.inf
            self.task.cadences.append(EndOnChordTones(kept.chart, extent.endings if extent else None, self.start))
        elif prompt and prompt.used.chords:
            kept = KeepChords(encoding, prompt.whole, prompt.stop)
            self.task.chords = tuple(chord for chord in prompt.whole.chords if chord.tick < prompt.stop)
            self.task.chords_stop = prompt.stop
        elif prompt:
            self._add(KeepChords(encoding, prompt.used))
            return
        else:
            self.task.opening = encoding.as_lead_sheet(self.task.opening)
            return
        self._add(kept)
        if self.tokenizer.has_plan or not prompt:  # the first chord may be due among the opening's tokens
            self.task.opening = self.tokenizer.encode_opening()
        else:
            self.task.opening = encoding.as_lead_sheet(self.task.opening)

    def _key_to_plan(self) -> Key | None:
        """The plan's key decides which pitches have tokens, so it must hold the prompt's."""
        given = self.prompt.used if self.prompt else Melody.from_dict({"notes": []})
        key = self.request.asked_key or (find_key(given, has_ended=False) if len(given) else self._key_of_chords)
        return writable_key(key, given.pitches) if key else None

    def _fix_pitches(self) -> None:
        request, key = self.request, self.request.asked_key
        lowest, highest = request.lowest or 0, HIGHEST_PITCH if request.highest is None else request.highest
        pitches = list(range(lowest, highest + 1))
        if key and not any(pitch % OCTAVE == key.tonic_class for pitch in pitches):
            raise UserError(f"a tune in {key} ends on {key.tonic}, and there is none from {lowest} to {highest}")
        if degrees := self._degrees():
            pitches = [pitch for pitch in pitches if pitch % OCTAVE in degrees]
        if not pitches:
            raise UserError(f"no note of the scale lies from {lowest} to {highest}")
        if len(pitches) <= HIGHEST_PITCH:
            self._add(Pitches(pitches, self.start))

    def _degrees(self) -> list[int] | None:
        """The pitch classes to keep to. A model that cannot be told a key is held to it this way."""
        request, key = self.request, self.request.asked_key
        if not request.in_scale:
            if not key or self._can_be_told(key):
                return None
        elif not key and (of_chords := self._key_of_chords):
            key = of_chords
        elif not key and self.prompt:
            key = find_key(self.prompt.used, has_ended=False)
        elif not key and self.tokenizer.has_plan:
            self._add(InPlannedScale())
            return None
        elif not key:
            raise UserError("in_scale needs a key or a prompt, since this model plans no key of its own")
        steps = [*key.scale, *(_RAISED_SIXTH_AND_SEVENTH if key.mode == "minor" and not request.in_scale else ())]
        return [(key.tonic_class + step) % OCTAVE for step in steps]

    def _can_be_told(self, key: Key) -> bool:
        return self.tokenizer.has_plan and (not self.repertoire or key.mode in self.repertoire.modes)
