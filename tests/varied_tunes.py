"""Made-up tunes that reach every choice an encoding makes. Stored ids depend on them, so they must not change."""

import hashlib
import random

import hf_symbolic as hs

METERS = ["4/4", "4/4", "6/8", "3/4", "2/4", "2/2", "9/8", "12/8", "3/8", "7/8", "5/4", "6/4", "3/2", "5/8", "1/4"]
MODES = {
    "major": [0, 2, 4, 5, 7, 9, 11],
    "minor": [0, 2, 3, 5, 7, 8, 10],
    "dorian": [0, 2, 3, 5, 7, 9, 10],
    "mixolydian": [0, 2, 4, 5, 7, 9, 10],
}
NAMES = ["C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"]
QUALITIES = ["", "", "m", "m", "7", "m7", "maj7", "dim", "aug", "sus4", "m7b5", "7b9", "13#11", "6/E", "add9"]
RHYTHMS = [[0.5], [0.5], [0.5], [1], [1], [1.5], [2], [0.75, 0.25], [0.25, 0.25], [1 / 3] * 3]
FORMS = ["AABB", "AABB", "AB", "AABA", "ABAC", "AAB", "A", "ABCA", "AAAA", "ABBC"]
TITLES = ["", "", "", "The Maid's Reel", "Slip Jig", "A march", "Valse"]


class Dice:
    """Only `random.random` is promised to give the same numbers in every Python."""

    def __init__(self, seed):
        self.random = random.Random(seed).random

    def pick(self, choices):
        return choices[int(self.random() * len(choices))]


def _bar(dice, length, pitches, roots):
    """Notes and chords, with times from the bar line."""
    notes, time = [], 0
    while time < length - 0.01:
        for duration in dice.pick([rhythm for rhythm in RHYTHMS if time + sum(rhythm) < length + 0.01]):
            if dice.random() < 0.93:
                notes.append((time, duration, dice.pick(pitches)))
            time += duration
    times = dice.pick([[], [0], [0], [0, length / 2], [0.5]]) if roots else []
    return notes, [(time, dice.pick(roots) + dice.pick(QUALITIES)) for time in times]


def varied_tune(seed):
    dice = Dice(seed)
    meter, mode, tonic = dice.pick(METERS), dice.pick(list(MODES)), dice.pick(range(40, 76))
    length = 4 * int(meter.split("/")[0]) / int(meter.split("/")[1])
    scale = [tonic + step for step in MODES[mode]]
    pitches = [*scale, *(dice.pick(scale) for _ in range(5)), tonic + 12, tonic + dice.pick(range(12))]
    roots = [NAMES[pitch % 12] for pitch in scale] if seed % 3 == 0 else []

    parts, bars = {}, []
    for letter in dice.pick(FORMS):
        if letter not in parts:
            stock = [_bar(dice, length, pitches, roots) for _ in range(dice.pick([3, 6, 16]))]
            parts[letter] = [dice.pick(stock) for _ in range(dice.pick([8, 8, 4, 4, 16, 6, 12, 5, 7, 3]))]
        ending = dice.pick([0, 0, 0, 1, 2, 3])
        bars += parts[letter][: -ending or None] + [_bar(dice, length, pitches, roots) for _ in range(ending)]
    if entry := dice.pick([0, 0, 0.5, length - 0.5, length - 0.5, length - 1]):
        bars.insert(0, ([(entry, length - entry, dice.pick(pitches))], []))

    notes = [[length * bar + time, *rest] for bar, (own, _) in enumerate(bars) for time, *rest in own]
    for index in range(len(notes) - 2, 0, -1):  # some notes are held on, over bar lines too
        if dice.random() < 0.01:
            onset, duration, _ = notes.pop(index + 1)
            notes[index][1] = onset + duration - notes[index][0]
    change = dice.pick([None] * 6 + [[length * 4, "3/4"], [length * 2 + 0.5, meter]])
    data = {
        "notes": notes,
        "meter": meter,
        "meter_changes": [change] if change else [],
        "chords": [[length * bar + time, name] for bar, (_, own) in enumerate(bars) for time, name in own],
        "key": dice.pick([None, None, f"{NAMES[tonic % 12]} major", dice.pick(["E minor", "A dorian", "Bb major"])]),
        "kind": dice.pick([None, None, None, "reel", "Double Jig", "song"]),
        "title": dice.pick(TITLES),
    }
    return hs.Melody.from_dict(data)


def digests(name, count):
    """For each tune, a digest of all the ids that training takes from it."""
    tokenizer = hs.MelodyTokenizer(name, chords=True)
    sequences = (tokenizer.encode_for_training(varied_tune(seed)) for seed in range(count))
    return [hashlib.sha256(str([ids.tolist() for ids in each]).encode()).hexdigest()[:8] for each in sequences]
