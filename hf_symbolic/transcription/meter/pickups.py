"""One meter for music whose pickups a notation program exported as short bars in meters of their own."""

from ...melody import Meter

_TINY_BAR_SHARE = 1 / 3  # a bar no longer than this share of a full one is a pickup, never a change of meter


def without_pickup_bars(meters: tuple[Meter, ...], end: int) -> tuple[tuple[Meter, ...], int]:
    """The meters as the score has them, and the ticks by which the notes move to fill a short first bar.

    `meters` start at tick 0, and `end` is where the music stops.

    >>> meters, shift = without_pickup_bars((Meter(1, 4, 0), Meter(3, 4, 40320)), end=10 * 40320)
    >>> [str(meter) for meter in meters], shift // 40320
    (['3/4'], 2)
    """
    if len(meters) < 2:
        return meters, 0
    opening, following = meters[:2]
    is_short_bar = following.tick == opening.bar_ticks < following.bar_ticks
    pickup = opening.bar_ticks if is_short_bar else 0
    kept = _join_split_bars(meters, pickup, end)

    last = kept[-1]
    if len(kept) > 1 and end - last.tick <= last.bar_ticks < kept[-2].bar_ticks and not _recurs(last, kept[1:]):
        kept[-1] = kept[-2]._replace(tick=last.tick)

    if not pickup or (_recurs(opening, kept) and not _is_tiny(pickup, following)):
        return tuple(kept), 0
    shift = following.bar_ticks - pickup
    later = (meter._replace(tick=meter.tick + shift) for meter in kept[2:])
    return (following._replace(tick=0), *later), shift


def _join_split_bars(meters: tuple[Meter, ...], pickup: int, end: int) -> list[Meter]:
    """Join the short bar before a repeat sign or a double bar to the pickup after it."""
    stops = [meter.tick for meter in meters[1:]] + [end]
    kept = [meters[0]]
    index = 1
    while index < len(meters):
        meter, full = meters[index], kept[-1]
        missing = full.bar_ticks - meter.bar_ticks
        span = stops[index] - meter.tick
        may_be_pickup = missing > 0 and (missing == pickup or _is_tiny(missing, full))
        is_completed = (
            index + 1 < len(meters) and meters[index + 1].bar_ticks == missing == stops[index + 1] - stops[index]
        )
        is_two_halves = may_be_pickup and span == full.bar_ticks == 2 * missing  # their meter is stated only once
        is_pickup_after_full_bar = span == meter.bar_ticks == pickup and _is_tiny(pickup, full)
        if may_be_pickup and span == meter.bar_ticks and is_completed:
            meter = full._replace(tick=meter.tick)
            index += 1
        elif is_two_halves or is_pickup_after_full_bar:
            meter = full._replace(tick=meter.tick)
        kept.append(meter)
        index += 1
    return kept


def _is_tiny(ticks: int, full: Meter) -> bool:
    return ticks <= _TINY_BAR_SHARE * full.bar_ticks


def _recurs(meter: Meter, meters: list[Meter]) -> bool:
    return sum(other.signature == meter.signature for other in meters) > 1
