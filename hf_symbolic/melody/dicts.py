"""A melody's fields from plain data: what `Melody.to_dict` gives, or a row of a corpus."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..chord import Chord
from ..errors import UserError
from ..key import Key
from ..page.saving import page_from_json
from .timing import QUARTER, Meter


def fields_from(data: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        raise UserError(f"from_dict takes a dict, not a {type(data).__name__}")
    return {
        "key": Key.parse(data["key"]) if data.get("key") else None,
        "title": data.get("title") or "",
        **{name: data.get(name) for name in ("kind", "tempo", "style")},
        **(_music_of_row(data) if "pitches" in data else _music_in_quarters(data)),
        "page": page_from_json(data.get("page")),
    }


def _music_of_row(row: Mapping[str, Any]) -> dict[str, Any]:
    try:
        meters = tuple(Meter(*map(int, meter)) for meter in row["meters"])
        fields = {name: row[name] for name in ("onsets", "ends", "pitches")} | {"track": row["track"] or ""}
    except (KeyError, TypeError, ValueError) as error:
        raise UserError("a row of a corpus needs onsets, ends, pitches, meters and track") from error
    has_chords = row.get("chords") is not None and row.get("chord_onsets") is not None
    chords = _parse_chords(zip(row["chord_onsets"], row["chords"], strict=True), 1) if has_chords else ()
    return fields | {"meters": meters, "chords": chords}


def _music_in_quarters(data: Mapping[str, Any]) -> dict[str, Any]:
    try:
        notes = np.array(sorted(map(tuple, data["notes"])), dtype=float).reshape(len(data["notes"]), 3)
    except (KeyError, TypeError, ValueError, OverflowError) as error:
        raise UserError('"notes" must be a list of [onset, duration, pitch]') from error
    if not (np.abs(notes) < 1e9).all() or (notes[:, 2] % 1).any():
        raise UserError("times must be finite and pitches whole numbers")
    onsets, durations, pitches = notes.T
    try:
        changes = [(round(float(time) * QUARTER), name) for time, name in data.get("meter_changes") or ()]
    except (TypeError, ValueError, OverflowError) as error:
        raise UserError('"meter_changes" must be a list of [time, meter]') from error
    if any(tick < 0 for tick, _ in changes):
        raise UserError("a meter changes before the first bar line")
    return {
        "onsets": np.rint(onsets * QUARTER),
        "ends": np.rint((onsets + durations) * QUARTER),
        "pitches": pitches,
        "meters": (Meter.parse(data.get("meter", "4/4")), *(Meter.parse(name, tick) for tick, name in changes)),
        "chords": _parse_chords(data.get("chords") or (), QUARTER),
    }


def _parse_chords(pairs: Iterable[Any], ticks_to_a_unit: int) -> tuple[Chord, ...]:
    try:
        timed = [(round(float(time) * ticks_to_a_unit), name) for time, name in pairs]
    except (TypeError, ValueError, OverflowError) as error:
        raise UserError('"chords" must be a list of [onset, name]') from error
    return tuple(Chord.parse(name, tick) for tick, name in timed)
