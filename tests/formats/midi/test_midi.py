import io

import miditoolkit
import mido
import pytest
import symusic
from hypothesis import given, settings
from hypothesis import strategies as st

import hf_symbolic as hs
from hf_symbolic.errors import ReadError
from hf_symbolic.formats.midi.messages import read_messages
from hf_symbolic.formats.midi.reader import parse_midi
from hf_symbolic.formats.midi.scores import from_object
from hf_symbolic.formats.midi.writer import WRITTEN_MARK
from hf_symbolic.melody import QUARTER


def event(quarter, kind, **fields):
    is_meta = kind in ("track_name", "lyrics", "text", "marker", "set_tempo", "end_of_track")
    return (mido.MetaMessage if is_meta else mido.Message)(kind, time=round(quarter * 480), **fields)


def note(onset, end, pitch, channel=0):
    on = event(onset, "note_on", note=pitch, channel=channel)
    return [on] if end is None else [on, event(end, "note_off", note=pitch, channel=channel)]


def scale(count, channel=0, start=0):
    return [message for step in range(start, start + count) for message in note(step, step + 1, 60 + step, channel)]


def midi(*tracks, kind=1):
    file = mido.MidiFile(type=kind, ticks_per_beat=480)
    for events in tracks:
        events = sorted(events, key=lambda message: message.time)
        before = [0, *(message.time for message in events)]
        file.tracks.append([message.copy(time=message.time - before[at]) for at, message in enumerate(events)])
    buffer = io.BytesIO()
    file.save(file=buffer)
    return buffer.getvalue()


def notes_of(track):
    return sorted(zip(track.onsets / QUARTER, track.ends / QUARTER, track.pitches, strict=True))


def every_reading(data):
    objects = symusic.Score.from_midi(data), miditoolkit.MidiFile(file=io.BytesIO(data))
    return [parse_midi(data), *map(from_object, objects)]


def test_a_track_split_by_program_changes_is_one_track():
    changes = [event(0, "program_change", program=73), event(2, "program_change", program=40)]
    data = midi([*scale(2), *changes, *scale(2, start=2), event(4, "program_change", program=73), *scale(2, start=4)])
    for performance in every_reading(data):
        (track,) = performance.tracks
        assert notes_of(track) == [(step, step + 1, 60 + step) for step in range(6)]


def test_channels_stay_apart_and_do_not_take_the_title():
    title = event(0, "track_name", name="Unchained Melody")
    performance = parse_midi(midi([title, *scale(2), *scale(3, 1, start=2), *scale(4, 9)], kind=0))
    assert [(track.name, len(track.pitches)) for track in performance.tracks] == [("", 2), ("", 3)]
    assert [len(track.pitches) for track in performance.drums] == [4]
    tracks = parse_midi(midi([title], scale(2), [event(0, "track_name", name="Flute"), *scale(2)])).tracks
    assert [track.name for track in tracks] == ["", "Flute"]


@pytest.mark.parametrize("missing", [{0}, {1}, {2}, {4}, {0, 2}, {0, 1, 2, 3, 4}])
def test_a_note_with_no_note_off_is_kept(missing):
    written = [(step, step + 1, pitch) for step, pitch in enumerate([72, 67, 72, 72, 67])]
    events = [message for on, off, pitch in written for message in note(on, None if on in missing else off, pitch)]
    assert notes_of(parse_midi(midi(events)).tracks[0]) == written


def test_a_last_note_with_no_note_off_lasts_to_the_end_of_its_track():
    assert notes_of(parse_midi(midi([*note(0, None, 60), event(3, "end_of_track")])).tracks[0]) == [(0, 3, 60)]


@settings(max_examples=30, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 4), st.integers(60, 62)), min_size=1, max_size=20))
def test_reading_event_by_event_agrees_with_symusic(notes):
    events = [message for onset, length, pitch in notes for message in note(onset, onset + length, pitch)]
    with_lyric = parse_midi(midi([event(0, "lyrics", text="la"), *events]))
    assert notes_of(with_lyric.tracks[0]) == notes_of(from_object(symusic.Score.from_midi(midi(events))).tracks[0])


@settings(max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from([0, 0.1, 1, 40, 5000]), st.integers(0, 6), st.integers(0, 1)), max_size=30))
def test_messages_of_every_length_are_read_as_mido_reads_them(choices):
    events, time = [], 0
    for wait, kind, channel in choices:
        time += wait
        events.append(
            [
                event(time, "note_on", note=60, channel=channel),
                event(time, "program_change", program=9, channel=channel),
                event(time, "aftertouch", value=3, channel=channel),
                event(time, "pitchwheel", pitch=100, channel=channel),
                event(time, "control_change", control=7, value=90, channel=channel),
                event(time, "sysex", data=[1, 2, 3]),
                event(time, "lyrics", text="là"),
            ][kind]
        )
    messages, words = read_messages(midi(events)[22:])
    on_channel = zip(*(column.tolist() for column in messages.where(messages.statuses < 0xF0)), strict=True)
    expected = [(each.time, *each.bytes(), 0)[:4] for each in events if hasattr(each, "channel")]
    assert list(on_channel) == expected
    assert [(word.time, word.text) for word in words] == [(e.time, b"l\xe0") for e in events if e.type == "lyrics"]


def test_a_spare_note_off_ends_nothing_on_its_key_or_another():
    spare = [event(0, "note_off", note=61), event(3, "note_off", note=60)]
    events = [event(0, "lyrics", text="la"), *spare, *note(1, 2, 60), *note(2, 4, 61), *note(4, 5, 60)]
    assert notes_of(parse_midi(midi(events)).tracks[0]) == [(1, 2, 60), (2, 4, 61), (4, 5, 60)]


@pytest.mark.parametrize("kind", ["lyrics", "text"])
def test_lyrics_and_karaoke_text_are_syllables(kind):
    words = [event(0, "text", text="@TA title"), *(event(step, kind, text="la ") for step in range(1, 21))]
    assert (parse_midi(midi(words, scale(21))).syllables / QUARTER).tolist() == list(range(1, 21))


def test_remarks_are_not_syllables():
    assert not len(parse_midi(midi([event(0, "text", text="by me")] * 20, scale(4))).syllables)


def test_pedal_mixer_tempo_and_mark_are_read_from_files_and_objects():
    controls = [(0, 7, 90), (0, 10, 20), (0, 64, 127), (1, 64, 100), (2, 64, 0)]
    events = [event(time, "control_change", control=number, value=value) for time, number, value in controls]
    conductor = [event(0, "marker", text=WRITTEN_MARK), event(0, "set_tempo", tempo=600_000)]
    for performance in every_reading(midi(conductor, [*events, *scale(4)])):
        (track,) = performance.tracks
        assert (track.pedal_presses.tolist(), track.pedal_releases.tolist()) == ([0], [2 * QUARTER])
        assert (track.volume, track.pan, performance.tempos, performance.is_written) == (90, 20, ((0, 100),), True)


def test_a_pedal_left_down_rises_with_the_last_note():
    (track,) = parse_midi(midi([event(1, "control_change", control=64, value=127), *scale(4)])).tracks
    assert (track.pedal_presses.tolist(), track.pedal_releases.tolist()) == ([QUARTER], [4 * QUARTER])


def test_a_file_cut_anywhere_is_refused():
    data = midi(scale(2), scale(2))
    for length in range(4, len(data)):
        with pytest.raises(ReadError, match="truncated"):
            parse_midi(data[:length])


def test_a_pedal_that_was_never_pressed_holds_nothing():
    for performance in every_reading(midi([event(3, "control_change", control=64, value=0), *scale(4)])):
        assert not len(performance.tracks[0].pedal_presses)


def test_a_silent_note_with_its_note_off_first_is_not_taken_for_an_unreleased_one():
    events = b"\x00\x90\x3c\x50\x60\x80\x3c\x00" + b"\x00\x80\x3e\x00\x00\x90\x3e\x50" + b"\x60\xff\x2f\x00"
    data = b"MThd\x00\x00\x00\x06\x00\x00\x00\x01\x00\x60MTrk" + len(events).to_bytes(4, "big") + events
    assert hs.loads(data, "mid")[0].to_dict()["notes"] == [[0, 1, 60]]


def test_a_wait_too_long_for_midi_is_refused_rather_than_lost():
    def tune(last_onset):
        return hs.Melody([0, last_onset * QUARTER], [2, (last_onset + 1) * QUARTER], [60, 62])

    assert hs.loads(hs.dumps(tune(13_000), "mid"), "mid") == [tune(13_000)]
    with pytest.raises(hs.UserError, match="over 13,315 quarter notes"):
        hs.dumps(tune(14_000), "mid")
