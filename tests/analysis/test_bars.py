import pytest
from helpers import melody, read_abc
from varied_tunes import varied_tune

from hf_symbolic.analysis.bars import Bars
from hf_symbolic.analysis.beats import beat_lines
from hf_symbolic.melody import QUARTER

PART = "DFA dAF|GBd gdB|AFA ecA|"


def played(music, meter="6/8"):
    """The notes of some ABC, as a model would give them."""
    (tune,) = read_abc(f"X:1\nM:{meter}\nL:1/8\nK:D\n{music}")
    return tune.without_page()


@pytest.mark.parametrize(
    ("music", "count", "numbers"),
    [
        (f"{PART}d6|", 4, [1, 2, 3, 4]),
        (f"A|{PART}d6|", 4, [0, 1, 2, 3, 4]),
        (f"|:{PART}d6:|", 8, [1, 2, 3, 4, 1, 2, 3, 4]),
        (f"|:{PART}|1d6:|2D6|E6|", 9, [1, 2, 3, 4, 1, 2, 3, 5, 6]),
        (f"|:A|{PART}d3 d2:|", 8, [0, 1, 2, 3, 4, 1, 2, 3, 4]),
    ],
)
def test_bars_are_counted_as_played_and_numbered_as_printed(music, count, numbers):
    bars = Bars(played(music))
    assert (bars.count, bars.numbers, bars.has_pickup) == (count, numbers, numbers[0] == 0)
    assert (bars.first_number, bars.last_number) == (numbers[0], max(numbers))
    assert bars.playings(2) == [index for index, number in enumerate(numbers) if number == 2]
    assert bars.playings(99) == []


def test_a_pickup_inside_a_repeat_is_played_twice():
    bars = Bars(played(f"|:A|{PART}d3 d2:|"))
    pickup = bars.sheet[0]
    assert [(start / QUARTER, stop / QUARTER) for start, stop in pickup.playings] == [(2.5, 3), (14.5, 15)]
    assert (bars.pickup, bars.number_at(14 * QUARTER), bars.number_at(15 * QUARTER - 1)) == (QUARTER // 2, 4, 0)


def test_a_last_bar_shorter_than_its_pickup_has_a_number():
    assert Bars(played("DEFG|A6|B6|c6|d2|", "3/4")).numbers == [0, 1, 2, 3, 4]


def test_a_melody_with_no_notes_has_no_bars():
    bars = Bars(melody([]))
    assert (bars.count, bars.has_pickup, bars.numbers, bars.last_number, len(bars.beats)) == (0, False, [], 0, 0)


@pytest.mark.parametrize("seed", range(40))
def test_the_sheet_plays_every_note_once(seed):
    tune = varied_tune(seed)
    playings = sorted(playing for bar in Bars(tune).sheet for playing in bar.playings)
    assert playings[0][0] <= tune.onsets[0] and playings[-1][1] >= tune.end
    assert [start for start, _ in playings[1:]] == [stop for _, stop in playings[:-1]]


@pytest.mark.parametrize(
    ("meter", "eighths"),
    [((4, 4), [0, 2, 4, 6]), ((2, 2), [0, 4]), ((6, 8), [0, 3]), ((3, 8), [0]), ((6, 4), [0, 6]), ((5, 8), [0, 2])],
)
def test_beats(meter, eighths):
    assert [2 * line / QUARTER for line in beat_lines(meter)[:-1]] == eighths


def test_beats_follow_the_meter_and_stop_with_a_short_bar():
    tune = melody([[0, 8, 60]], "3/4", meter_changes=[[5, "6/8"]])
    assert (Bars(tune).beats / QUARTER).tolist() == [0, 1, 2, 3, 4, 5, 6.5]
