"""Sample for seeded random requests, check every guarantee, and count what makes a tune unplayable.

The checks read only a result's notes, bar lines and labels. They use nothing from `generation` or `analysis`.
"""

import argparse
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import hf_symbolic as hs
from hf_symbolic.melody import QUARTER

Request = dict[str, Any]
Note = tuple[int, int, int]  # onset, end and pitch

RANGES = {
    "bass": (40, 60),
    "baritone": (45, 63),
    "tenor": (48, 69),
    "alto": (53, 74),
    "soprano": (60, 81),
    "flute": (67, 93),
    "piccolo": (84, 108),
    "one octave": (60, 72),
}
_RANGE_NAMES = {edges: name for name, edges in RANGES.items()}
METERS = ["4/4", "3/4", "6/8", "2/4", "2/2", "9/8", "12/8", "3/8", "6/4", "3/2", "5/4", "7/4", "5/8", "7/8", "11/8"]
KINDS = {"jig": {"6/8"}, "reel": {"2/2", "4/4", "2/4"}, "waltz": {"3/4", "3/8"}}
TONICS = {"C": 0, "Db": 1, "D": 2, "Eb": 3, "E": 4, "F": 5, "F#": 6, "G": 7, "Ab": 8, "A": 9, "Bb": 10, "B": 11}
KEYS = [
    *(f"{tonic} major" for tonic in TONICS),
    "E minor",
    "C minor",
    "F# minor",
    "D dorian",
    "F dorian",
    "A mixolydian",
]
MAJOR_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])
MODE_DEGREES = {"major": 0, "dorian": 1, "phrygian": 2, "lydian": 3, "mixolydian": 4, "minor": 5, "locrian": 6}
FORMS = [["A", "A"], ["A", "B"], ["A", "A", "B", "B"], ["A", "B", "A", "B"], ["A", "A", "B", "A"], ["A", "A'", "B"]]
PROGRESSIONS = [["C", "Am", "F", "G7"], ["Em", "D"], ["Ab", "Db", "Eb7", "Ab"], ["Dm", "Gm", "A7", "Dm"], ["B", "F#"]]
SHARES = ["repeated notes", "rests", "very short notes", "at the edge"]
FREE_SAMPLES = 200


def random_request(rng: np.random.Generator, prompts: Sequence[hs.Melody], tokenizer: hs.MelodyTokenizer) -> Request:
    """One that can be met."""

    def pick(choices: Sequence[Any]) -> Any:
        return choices[int(rng.integers(len(choices)))]

    request: Request = {}
    has_form, part_bars = rng.random() < 0.35, pick([4, 8])
    if rng.random() < 0.7:
        request["lowest"], request["highest"] = pick(list(RANGES.values()))
    if rng.random() < 0.35:
        request |= {"prompt": pick(prompts), "prompt_bars": pick([1, 2, 3] if has_form else [2, 4, 7])}
        has_form &= len(request["prompt"].meters) == 1
    elif rng.random() < 0.15 and tokenizer.has_plan:
        request["kind"] = pick(list(KINDS))
    elif rng.random() < 0.8:
        request["meter"] = pick(METERS)
    if tokenizer.settings.chords and rng.random() < 0.4:
        request["chords"] = " | ".join(pick(PROGRESSIONS))
    elif "prompt" not in request and rng.random() < 0.5:
        request["key"] = pick(KEYS)
    if request.keys() & {"key", "prompt"} and rng.random() < 0.3:
        request["in_scale"] = True
    if tokenizer.settings.styles and rng.random() < 0.5:
        request["style"] = pick(tokenizer.settings.styles)
    if has_form:
        request |= {"form": "-".join(pick(FORMS)), "part_bars": part_bars}
    elif rng.random() < 0.85:
        request["bars"] = pick([8, 12, 16])
    return request


def notes_of(tune: hs.Melody, start: int = 0, stop: float = np.inf) -> list[Note]:
    """Those that start in a span, with times from its start."""
    notes = zip(tune.onsets.tolist(), tune.ends.tolist(), tune.pitches.tolist(), strict=True)
    return [(onset - start, end - start, pitch) for onset, end, pitch in notes if start <= onset < stop]


class Reading(NamedTuple):
    """One way to read a result. After a short opening rest, its first bar may be a pickup or not."""

    tune: hs.Melody
    request: Request
    has_pickup: bool

    @property
    def prompt(self) -> hs.Melody | None:
        if "prompt" not in self.request:
            return None
        whole: hs.Melody = self.request["prompt"].trim()
        return whole.cut(0, self.request["prompt_bars"] + self.has_pickup)

    @property
    def prompt_stop(self) -> int:
        if not self.prompt:
            return 0
        whole, bars = self.request["prompt"].trim(), self.request["prompt_bars"] + self.has_pickup
        return int(whole.bar_lines[bars] if bars <= whole.bars else whole.end)

    @property
    def part_starts(self) -> dict[int, str]:
        names = self.request["form"].split("-") if "form" in self.request else []
        origin, length = int(self.tune.onsets[0]) * self.has_pickup, self.part_length
        return {origin + index * length: name for index, name in enumerate(names)}

    @property
    def part_length(self) -> int:
        return int(self.request.get("part_bars", 0) * self.tune.meter.bar_ticks)

    @property
    def new_notes(self) -> list[Note]:
        """All but the prompt and its repeats."""
        starts = [start for start, name in self.part_starts.items() if name[0] == "A"] or [0]
        given = [range(start, start + self.prompt_stop - starts[0]) for start in starts]
        return [note for note in notes_of(self.tune) if not any(note[0] in span for span in given)]

    def broken(self) -> list[str]:
        """The guarantees that do not hold."""
        holds = {**self._of_bars(), **self._of_pitches(), **self._of_prompt(), **self._of_form(), **self._of_chords()}
        return [name for name, is_kept in holds.items() if not is_kept]

    def _of_bars(self) -> dict[str, bool]:
        tune, request, meters = self.tune, self.request, [str(meter) for meter in self.tune.meters]
        bars = request.get("bars") or len(self.part_starts) * request.get("part_bars", 0)
        return {
            "bars": not bars or tune.bars - self.has_pickup == bars,
            "meter": meters == [request["meter"]] if "meter" in request else True,
            "kind": tune.kind == request["kind"] and set(meters) <= KINDS[request["kind"]]
            if "kind" in request
            else True,
            "style": tune.style == request.get("style", tune.style),
        }

    def _of_pitches(self) -> dict[str, bool]:
        request, pitches = self.request, {pitch for _, _, pitch in self.new_notes}
        holds = {"range": all(request.get("lowest", 0) <= pitch <= request.get("highest", 127) for pitch in pitches)}
        if "key" in request:
            tonic = TONICS[request["key"].split()[0]]
            holds["key"] = str(self.tune.key) == request["key"] and self.tune.pitches[-1] % 12 == tonic
        if request.get("in_scale") and (key := self.tune.key):
            scale = (MAJOR_SCALE - MAJOR_SCALE[MODE_DEGREES[key.mode]] + key.tonic_class) % 12
            holds["scale"] = {pitch % 12 for pitch in pitches} <= set(scale.tolist())
        return holds

    def _of_prompt(self) -> dict[str, bool]:
        tune, prompt, stop = self.tune, self.prompt, self.prompt_stop
        if not prompt:
            return {}
        lines = [line for line in self.request["prompt"].trim().bar_lines.tolist() if line <= stop]
        later = np.diff(tune.bar_lines[len(lines) - 1 :])
        return {
            "prompt": notes_of(tune, 0, stop) == notes_of(prompt),
            "prompt's bars": tune.bar_lines[: len(lines)].tolist() == lines,
            "prompt's meter": bool((later == tune.meters[-1].bar_ticks).all()) and tune.meters[-1].tick <= stop,
            "prompt's chords": not prompt.chords or [c for c in tune.chords if c.tick < stop] == list(prompt.chords),
            "a new note": tune.onsets[-1] >= stop,
        }

    def _of_form(self) -> dict[str, bool]:
        names, length = list(self.part_starts.values()), self.part_length
        parts = [notes_of(self.tune, start, start + length) for start in self.part_starts]
        openings = [[note[::2] for note in part if note[0] < length / 2] for part in parts]
        return {
            "form": [parts.index(part) for part in parts] == [names.index(name) for name in names],
            "new ending": "A'" not in names or openings[names.index("A'")] == openings[0],
        }

    def _of_chords(self) -> dict[str, bool]:
        if "chords" not in self.request:
            return {}
        names, lines = self.request["chords"].split(" | "), self.tune.bar_lines[self.has_pickup : -1].tolist()
        own = self.prompt_stop if self.prompt and self.prompt.chords else 0
        is_copied = own and self.part_starts  # the prompt's chords then come again with its notes
        wanted = {line: names[bar % len(names)] for bar, line in enumerate(lines) if line >= own and not is_copied}
        return {"chords": all(str(self.tune.chord_at(line)) == name for line, name in wanted.items())}


def best_reading(tune: hs.Melody, request: Request) -> Reading:
    """A pickup is a first bar that is written short, or else one whose first note is in its second half."""
    first, bar = int(tune.onsets[0]), int(tune.bar_lines[1])
    if "prompt" in request and (written := request["prompt"].trim().written.bars):
        choices = [written[0].ticks < tune.meter.bar_ticks and bar - first < tune.meter.bar_ticks]
    elif 2 * (bar - first) <= tune.meter.bar_ticks:
        choices = [True]
    else:
        choices = [False, True] if first else [False]
    return min((Reading(tune, request, choice) for choice in choices), key=lambda reading: len(reading.broken()))


def shares(notes: Sequence[Note], request: Request) -> dict[str, float]:
    """Rests are a share of the time, and very short notes are shorter than a sixteenth."""
    onsets, ends, pitches = np.array(notes).reshape(-1, 3).T
    if len(notes) < 2:
        return {}
    is_at_edge = np.isin(pitches, [request.get("lowest", -1), request.get("highest", -1)])
    return {
        "repeated notes": float(np.mean(np.diff(pitches) == 0)),
        "rests": float(1 - (ends - onsets).sum() / (ends[-1] - onsets[0])),
        "very short notes": float(np.mean(ends - onsets < QUARTER // 4)),
        "at the edge": float(is_at_edge.mean()) if "lowest" in request else np.nan,
    }


def results(checkpoint: Any, prompts: Mapping[str, Sequence[hs.Melody]], seeds: range) -> Iterator[dict[str, Any]]:
    """A row for each seed's request. Its prompt is from each source in turn, and is left out of the shares."""
    for seed in seeds:
        source = list(prompts)[seed % len(prompts)]
        request = random_request(np.random.default_rng(seed), prompts[source], checkpoint[1])
        row = {"seed": seed, "request": request, "prompt": source if "prompt" in request else "none"}
        row["range"] = _RANGE_NAMES.get((request.get("lowest", 0), request.get("highest", 0)), "any")
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "the model learnt no")
                (tune,) = hs.sample(*checkpoint, seed=seed, **request)
        except hs.UserError as error:
            yield row | {"broken": [f"refused: {error}"]}
            continue
        reading = best_reading(tune, request)
        meter = str(tune.meters[-1])
        row |= {"tune": tune, "broken": reading.broken(), "meter": meter if meter in METERS else "other"}
        yield row | shares(notes_of(tune, reading.prompt_stop), request)


def free_shares(checkpoint: Any, count: int = FREE_SAMPLES) -> "pd.Series[float]":
    model, tokenizer = checkpoint
    return pd.DataFrame([shares(notes_of(tune), {}) for tune in hs.sample(model, tokenizer, count, seed=0)]).mean()


def report(table: pd.DataFrame, free: "pd.Series[float]") -> None:
    failed = table[table["broken"].map(len) > 0]
    print(f"{len(table) - len(failed):,} of {len(table):,} requests were met in full.")
    for row in failed.itertuples():
        print(f"  seed {row.seed}: {row.broken} for {row.request}")
    print("\nIn percent. Free samples:", (100 * free).dropna().round(1).to_dict())
    for column in ("range", "meter", "prompt"):
        groups = table.groupby(column)
        print("", (100 * groups[SHARES].mean()).round(1).assign(requests=groups.size()).to_string(), sep="\n")


def worst(table: pd.DataFrame, free: "pd.Series[float]", count: int = 20) -> list[hs.Melody]:
    """The tunes with any one share furthest above that of free samples."""
    excess = (table[SHARES] - free.fillna(0)).max(axis=1)
    rows = table.loc[excess.nlargest(count).index]
    return [row.tune.titled(f"Seed {row.seed}: {row.range} range, prompt {row.prompt}") for row in rows.itertuples()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--prompts", nargs="+", default=["folk"], help="corpora to take prompts from")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--worst", help="write the twenty worst tunes to this tunebook, such as worst.pdf")
    arguments = parser.parse_args()
    checkpoint = hs.load_checkpoint(arguments.run)
    prompts = {name: hs.to_melodies(hs.load_corpus(name)["test"]) for name in arguments.prompts}
    table, free = pd.DataFrame(results(checkpoint, prompts, range(arguments.requests))), free_shares(checkpoint)
    report(table, free)
    if arguments.worst:
        hs.write(worst(table, free), arguments.worst)


if __name__ == "__main__":
    main()
