"""Melodies for property tests: any pitch, long notes and rests, tuplets, pickups, meter changes and repeats."""

from helpers import melody
from hypothesis import strategies as st

LENGTHS = [0.5, 0.5, 0.5, 1, 0.25, 0.75, 1 / 3, 1 / 3, 1.5, 2, 0.125, 0.2, 4, 9.5]
METERS = ["4/4", "3/4", "6/8", "2/2", "7/8", "12/8", "3/2", "5/16", "9/4"]


@st.composite
def melodies(draw, meter=None, min_notes=0):
    pitch = st.one_of(st.integers(60, 63), st.integers(0, 127))
    note = st.tuples(st.sampled_from([0, 0, 0, 0, 0, 0.5, 3, 11]), st.sampled_from(LENGTHS), pitch)
    phrase = draw(st.lists(note, min_size=min_notes, max_size=20))
    period = 12 * (1 + sum(rest + length for rest, length, _ in phrase) // 12)
    notes = []
    for repeat in range(draw(st.integers(1, 3))):
        time = repeat * period
        for rest, length, sound in phrase:
            notes.append([time + rest, length, sound])
            time += rest + length
    changes = [] if meter else draw(st.lists(st.tuples(st.integers(1, 30), st.sampled_from(METERS)), max_size=2))
    return melody(notes, meter or draw(st.sampled_from(METERS)), meter_changes=changes)
