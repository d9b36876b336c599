"""What the studio does, without its page."""

import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import symusic
import torch
from helpers import ROOT, melody, tiny_model
from studio_helpers import JIG

import hf_symbolic as hs
from hf_symbolic.studio.fields import Answers, Field, Mistake
from hf_symbolic.studio.limits import Overloaded, Queue
from hf_symbolic.studio.offers import Job
from hf_symbolic.studio.studio import Studio

TUNE = hs.loads(JIG, "abc")[0]


def answers(**given):
    return Answers({Field(name): value for name, value in given.items()})


def untrained(encoding, **settings):
    torch.manual_seed(0)
    tokenizer = hs.MelodyTokenizer(encoding, resolution=2, **settings)
    model = tiny_model("transformer-xl", tokenizer)
    model.config.repertoire = {"kinds": ["jig", "reel"], "modes": ["dorian", "major"], "meters": ["4/4", "6/8"]}
    return Studio(model, tokenizer, "untrained")


@pytest.fixture(scope="module")
def studio():
    return untrained("form", chords=True)


def test_only_what_the_checkpoint_can_do_is_offered(studio):
    assert studio.offers == ([], ["jig", "reel"], ["major", "dorian"], ["4/4", "6/8"], True)
    assert {"C major", "Bb major", "F# major", "E dorian"} < set(studio.offers.keys)
    assert "A minor" not in studio.offers.keys
    assert studio.offers.jobs == list(Job)

    plain = untrained("remi", meter="4/4")
    assert (plain.offers.kinds, plain.offers.meters) == ([], ["4/4"])
    assert Job.HARMONIZE not in plain.offers.jobs
    with pytest.raises(Mistake, match="this model cannot take the tune") as raised:
        plain.work_on(Job.VARY, answers(tune=JIG))
    assert raised.value.field is Field.TUNE

    released = Studio.open(str(ROOT / "tests/saved/1/lstm"))
    assert (released.name, released.offers.kinds, released.offers.has_chords) == ("lstm", [], False)


def test_it_gives_what_the_library_gives_for_the_same_seed(studio):
    asked = answers(kind="jig", key="Edor", form="ab", part_bars="2", lowest="D4", highest="Bb5", seed="7", count=2)
    settings = {"kind": "jig", "key": "E dorian", "form": "AB", "part_bars": 2, "lowest": 62, "highest": 82}
    assert studio.write(asked).melodies == hs.sample(studio.model, studio.tokenizer, 2, seed=7, **settings)
    rewritten = studio.work_on(Job.REWRITE, answers(tune=JIG, bars="3 to 4", seed=0, count=1))
    assert rewritten.melodies == hs.rewrite(studio.model, studio.tokenizer, TUNE, [3, 4], seed=0)


@pytest.mark.parametrize(("music", "bars"), [("A|dcd fed|cBc ecA|", 9), ("dcd fed|cBc e", 8), ("dcd fed|" * 7, 16)])
def test_a_tune_is_continued_to_the_end_of_a_phrase(studio, music, bars):
    text = f"M:6/8\nL:1/8\nK:D\n{music}"
    (given,), (whole,) = hs.loads(text, "abc"), studio.work_on(Job.CONTINUE, answers(tune=text, count=1)).melodies
    assert whole.bars == bars
    assert whole.pitches[: len(given)].tolist() == given.pitches.tolist()


@pytest.mark.parametrize(
    ("job", "given", "field", "words"),
    [
        (None, {"kind": "waltz"}, "kind", "learnt no waltz"),
        (None, {"key": "Am"}, "key", "learnt no minor"),
        (None, {"key": "D" * 201}, "key", "limit of 200 characters"),
        (None, {"kind": "jig", "meter": "4/4"}, "meter", "a jig is in 6/8"),
        (None, {"style": "hymn"}, "style", "style"),
        (None, {"meter": "17/4"}, "meter", "limit of 16 quarter"),
        (None, {"form": "A2"}, "form", "a letter for each part"),
        (None, {"form": "AB" * 9}, "form", "limit of 128 bars"),
        (None, {"part_bars": "4"}, "form", "choose a form"),
        (None, {"form": "AB", "part_bars": "0"}, "part_bars", "from 1 to 128"),
        (None, {"lowest": "H2"}, "lowest", "a note with its octave"),
        (None, {"lowest": "C5", "highest": "G4"}, "highest", "G4, is below the lowest, C5"),
        (None, {"key": "D", "lowest": "E4", "highest": "B4"}, "highest", "none from E4 to B4"),
        (None, {"chords": "Em | Q"}, "chords", "bar 2"),
        (None, {"chords": "C |" * 129}, "chords", "limit of 128 bars"),
        (None, {"form": "A", "part_bars": "2", "chords": "C | G | C"}, "chords", "3 bars of chords"),
        (None, {"chords": "99/1 C | G"}, "chords", "limit of 16 quarter"),
        (Job.VARY, {"tune": "M:999/1\nL:1/1\nK:D\nD999|"}, "tune", "2,000 quarter notes"),
        (None, {"count": 9}, "count", "from 1 to 8"),
        (None, {"seed": "-1"}, "seed", "whole number"),
        (None, {"temperature": "nan"}, "temperature", "from 0.5 to 1.5"),
        (Job.VARY, {"tune": ""}, "tune", "paste a tune"),
        (Job.VARY, {"tune": "DFA dAF|"}, "tune", "K:D"),
        (Job.VARY, {"tune": f"{JIG}\n{JIG}"}, "tune", "2 tunes"),
        (Job.VARY, {"tune": "L:1/4\nK:D\nz4|"}, "tune", "no notes"),
        (Job.VARY, {"tune": "L:1/4\nK:D\nDEFD|"}, "tune", "too short to vary"),
        (Job.VARY, {"tune": "L:1/4\nK:D\n|:" + "D4|" * 64 + "D4:|"}, "tune", "limit of 128 bars"),
        (Job.VARY, {"tune": "L:1/32\nK:D\n" + "DE" * 1001}, "tune", "2,002 notes"),
        (Job.VARY, {"amount": 101}, "amount", "from 1 to 100"),
        (Job.CONTINUE, {"kept_bars": "17"}, "kept_bars", "from 1 to 16"),
        (Job.CONTINUE, {"kept_bars": "4", "total_bars": "4"}, "total_bars", "from 5 to 128"),
        (Job.REWRITE, {}, "bars", "click the bars"),
        (Job.REWRITE, {"bars": "five"}, "bars", "such as 5-8"),
        (Job.REWRITE, {"bars": "3-99999999999"}, "bars", "has bars 0 to 9"),
        (Job.REWRITE, {"tune": "L:1/4\nK:D\n" + "D4|" * 17, "bars": "1-17"}, "bars", "limit is 16"),
        (Job.TRANSPOSE, {}, "new_key", "give a key"),
        (Job.TRANSPOSE, {"new_key": "Fm"}, "new_key", "keeps the mode"),
    ],
)
def test_a_mistake_names_its_input(studio, job, given, field, words):
    with pytest.raises(Mistake, match=words) as raised:
        studio.work_on(job, answers(**{"tune": JIG} | given)) if job else studio.write(answers(**given))
    assert raised.value.field == field


def test_no_text_leads_to_a_file(studio, tmp_path):
    chords, tune = tmp_path / "chords.txt", tmp_path / "tune.abc"
    chords.write_text("C | G")
    tune.write_text(JIG)
    with pytest.raises(Mistake, match="not a chord"):
        studio.write(answers(chords=str(chords)))
    with pytest.raises(Mistake, match="ABC needs"):
        studio.read(answers(tune=str(tune)))
    assert len(studio.read(answers(tune=f"X:1\n%%abc-include {tune}\nI:abc-include {tune}\nK:C\nCD|"))) == 2
    with pytest.raises(Mistake, match="no ABC tune"):
        studio.open_file(str(tune), b"")


def test_another_track_of_a_midi_file_can_be_chosen(studio):
    score = symusic.Score.from_midi(hs.dumps(TUNE, "mid"))
    score.tracks[0].name = "Melody"
    score.tracks.insert(0, score.tracks[0].shift_pitch(-12))
    score.tracks[0].name = "Bass"
    opened = studio.open_file("band.MID", score.dumps_midi())
    assert (opened.choices, opened.chosen) == (["Track 1: Bass", "Track 2: Melody"], 2)
    assert hs.loads(opened.abc, "abc") == [TUNE]
    assert hs.loads(studio.open_file("band.mid", score.dumps_midi(), 1).abc, "abc") == [TUNE.transpose(-12)]


def test_a_passage_of_a_long_song_can_be_chosen(studio):
    song = melody([[3, 1, 50], *([4 + 4 * bar, 4, 40 + bar % 61] for bar in range(200))])
    for name in ("song.mid", "song.abc"):
        data = hs.dumps(song, name[-3:])
        data = data.encode() if isinstance(data, str) else data
        opened = studio.open_file(name, data)
        assert (opened.passage, opened.bars, hs.loads(opened.abc, "abc")) == ((1, 32), 200, [song.cut(0, 33)])
        assert hs.loads(studio.open_file(name, data, passage=(190, 999)).abc, "abc") == [song.cut(190)]
        assert "limit of 128 bars" in studio.open_file(name, data, passage=(1, 150)).remark


@pytest.mark.parametrize(
    ("given", "shift"), [({"new_key": "F"}, 3), ({"new_key": "-12"}, -12), ({"highest": "B4"}, -12)]
)
def test_a_tune_is_transposed_by_key_by_semitones_or_into_a_range(studio, given, shift):
    assert studio.work_on(Job.TRANSPOSE, answers(tune=JIG, **given)).melodies == [TUNE.transpose(shift)]


def test_the_ready_model_offers_its_styles():
    studio = Studio.open("base")
    assert (studio.name, studio.offers.jobs) == ("base", list(Job))
    assert set(studio.offers.styles) == {"fiddle", "ceilidh", "standard", "lied", "hymn"}
    (hymn,) = studio.write(answers(style="hymn", form="A", part_bars=2, count=1, seed=0)).melodies
    assert hymn.style == "hymn"


def zipped(size):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("score.xml", b" " * size)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "make", "words"),
    [
        ("a.mid", lambda: bytes(2**21 + 1), "limit of 2 MB"),
        ("a.mxl", lambda: zipped(2**23 + 1), "limit of 8 MB"),
        ("a.abc", lambda: b"X:1\nK:C\nC|\n\n" * 2001, "limit of 2,000"),
        ("a.pdf", lambda: b"%PDF", "opens only"),
        ("a.mid", lambda: b"MThd", "cannot be read"),
        ("a.musicxml", lambda: b'<!DOCTYPE a [<!ENTITY b SYSTEM "b.xml">]><a>&b;</a>', "entities"),
    ],
)
def test_a_bad_upload_is_refused(studio, name, make, words):
    with pytest.raises(Mistake, match=words) as raised:
        studio.open_file(name, make())
    assert raised.value.field is Field.FILE


def test_requests_at_once_give_what_they_give_alone(studio):
    requests = [answers(form="A", part_bars=1, count=1, seed=seed) for seed in range(4)]
    with ThreadPoolExecutor(len(requests)) as pool:
        assert list(pool.map(studio.write, requests)) == list(map(studio.write, requests))


def test_a_full_queue_turns_people_away_until_there_is_room():
    queue, is_inside, may_leave = Queue(places=1), threading.Event(), threading.Event()

    def stay():
        with queue.turn():
            is_inside.set()
            may_leave.wait()

    with ThreadPoolExecutor() as pool:
        pool.submit(stay)
        is_inside.wait()
        with pytest.raises(Overloaded, match="busy"), queue.turn():
            pass
        may_leave.set()
    stay()


@pytest.mark.parametrize("job", [job for job in Job if job is not Job.TRANSPOSE])
def test_work_past_the_time_limit_is_stopped_and_the_studio_goes_on(studio, job, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(Overloaded, match="longer than the limit"):
        patch.setattr(studio, "seconds_allowed", 0)
        studio.work_on(job, answers(tune=JIG, bars="1"))
    assert len(studio.write(answers(form="A", part_bars=1, count=1, seed=0)).melodies) == 1
