import io
import shutil
import subprocess
import wave
import zipfile

import miditoolkit
import numpy as np
import pytest
import symusic
from helpers import made_up_tunes, melody, read_abc
from hypothesis import given, settings
from matplotlib.image import imread
from strategies import melodies

import hf_symbolic as hs
from hf_symbolic.errors import UserError
from hf_symbolic.formats.midi.writer import to_miditoolkit

TUNE = "X:1\nT:Café reel\nM:4/4\nL:1/8\nK:D\nA2|:FA (3Bcd e>f g2-|g2 z2 =f2 f2:|\n"
XML = """<?xml version="1.0"?>{doctype}<score-partwise><movement-title>{title}</movement-title>
<part-list><score-part id="P"/></part-list><part id="P"><measure><attributes><divisions>1</divisions></attributes>
<note><pitch><step>C</step><octave>4</octave></pitch><duration>4</duration></note></measure></part></score-partwise>"""


def read_bytes(folder, name, data, **options):
    (folder / name).write_bytes(data)
    return hs.read(folder / name, **options)


def midi_file(*tracks):
    midi = miditoolkit.MidiFile()
    for name, is_drum, pitches in tracks:
        notes = [miditoolkit.Note(80, pitch, 480 * n, 480 * n + 520) for n, pitch in enumerate(pitches)]
        midi.instruments.append(miditoolkit.Instrument(0, is_drum, name, notes))
    return midi


@pytest.mark.parametrize("suffix", ["mid", "abc", "musicxml", "mxl"])
@settings(max_examples=80, derandomize=True, deadline=None, database=None)
@given(tune=melodies(min_notes=1))
def test_what_is_written_reads_back(tmp_path_factory, suffix, tune):
    file = tmp_path_factory.getbasetemp() / f"round-trip.{suffix}"
    hs.write(tune, file)
    assert hs.read(file) == [tune]


def test_abc2midi_plays_our_abc_as_we_do(tmp_path):
    if not shutil.which("abc2midi"):
        pytest.skip("abc2midi is not installed")
    for tune in (*made_up_tunes(3), *read_abc(TUNE)):
        hs.write(tune, tmp_path / "a.abc")
        subprocess.run(["abc2midi", "a.abc", "-o", "a.mid"], cwd=tmp_path, check=True, capture_output=True)
        notes = symusic.Score(tmp_path / "a.mid", ttype="quarter").tracks[0].notes.numpy()
        assert notes["pitch"].tolist() == tune.pitches.tolist()
        np.testing.assert_allclose(np.diff(notes["time"]), np.diff(tune.onsets) / 40320, atol=0.01)


@pytest.mark.parametrize(
    "data",
    [
        TUNE.encode("utf-8-sig"),
        TUNE.encode("utf-16"),
        TUNE.encode("latin-1"),
        TUNE.replace("\n", "\r\n").encode(),
        TUNE.replace("\n", "\r").encode(),
        f"Here is the tune that we played on Friday.\n\n{TUNE}\nAll the best,\nPat\n".encode(),
    ],
)
def test_abc_as_people_save_it(tmp_path, data):
    (tune,) = read_bytes(tmp_path, "REEL.ABC", data)
    assert ([tune], tune.title) == (read_abc(TUNE), "Café reel")


def test_folk_rnn_text_in_both_versions(tmp_path):
    (old,) = read_bytes(tmp_path, "v2.txt", b"M:4/4\nK:Cmin\n|: C 2 E > F G 4 :|\n")
    (new,) = read_bytes(tmp_path, "v3.txt", b"M:4/4\nK:min\n|: =C 2 ^D > =F =G 4 :|\n")
    assert old == new
    assert old.to_dict()["notes"][:5] == [[0, 1, 60], [1, 0.75, 63], [1.75, 0.25, 65], [2, 2, 67], [4, 1, 60]]


def test_kern_with_a_pickup_and_a_tie(tmp_path):
    (tune,) = read_bytes(tmp_path, "a.krn", b"**kern\n*M3/4\n*k[f#]\n4d\n=1\n2g\n[4f#\n=2\n4f#]\n4r\n4cc\n==\n*-\n")
    assert tune.to_dict()["notes"] == [[2, 1, 62], [3, 2, 67], [5, 2, 66], [8, 1, 72]]


def test_the_melody_track_is_chosen_by_name_and_is_never_drums():
    midi = midi_file(("Melody drums", True, [36] * 9), ("Piano", False, [80, 81]), ("MELODY", False, [60, 62, 64]))
    (tune,) = hs.read(midi)
    assert (tune.pitches.tolist(), tune.track) == ([60, 62, 64], "2 of 2 'MELODY', by name")
    assert hs.read(midi, track="piano")[0].pitches.tolist() == [80, 81]
    with pytest.raises(hs.ReadError, match="no pitched track"):
        hs.read(midi, track="flute")


def test_either_midi_library_gives_the_same_melody(tmp_path):
    (tune,) = made_up_tunes(1)
    hs.write(tune, tmp_path / "a.mid")
    assert hs.read(symusic.Score(tmp_path / "a.mid")) == hs.read(to_miditoolkit(tune)) == [tune]


def test_a_zip_is_read_past_litter_and_bad_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, text in {"a/b.abc": TUNE, "__MACOSX/a/._b.abc": "junk", "a/c.mid": "junk", "a/d.jpg": "junk"}.items():
            archive.writestr(name, text)
    with pytest.warns(UserWarning, match=r"skipped 1 of 2: a/c\.mid"):
        assert hs.read(tmp_path / "a.zip") == read_abc(TUNE)


def test_entities_and_includes_never_reach_the_disk(tmp_path):
    (tmp_path / "secret").write_text("T:secret\nK:E\n")
    doctype = f'<!DOCTYPE score-partwise [<!ENTITY x SYSTEM "{(tmp_path / "secret").as_uri()}">]>'
    with pytest.raises(hs.ReadError, match="entit"):
        read_bytes(tmp_path, "a.xml", XML.format(doctype=doctype, title="&x;").encode())
    including = TUNE.replace("K:D\n", f"K:D\n%%abc-include {tmp_path / 'secret'}\nI:abc-include secret\n")
    assert read_bytes(tmp_path, "a.abc", including.encode()) == read_abc(TUNE)


@pytest.mark.parametrize(
    "body",
    ["Z999999999|C", "C99999999999", "|:" + "C8|" * 3000 + "[1-90 C8:|", "CDEF|" * 60_000],
    ids=lambda body: body[:9],
)
def test_input_past_a_limit_is_refused(body):
    with pytest.raises(hs.ReadError, match=r"limit|too "):
        read_abc(f"X:1\nK:C\n{body}\n")


def test_a_zip_bomb_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.mxl", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.xml", b" " * 70 * 2**20)
    with pytest.raises(hs.ReadError, match="limit"):
        hs.read(tmp_path / "a.mxl")


def test_wav_has_the_pitch_and_the_length(tmp_path):
    hs.write(melody([[0, 2, 69]]), tmp_path / "a.wav")
    with wave.open(str(tmp_path / "a.wav")) as file:
        rate, audio = file.getframerate(), np.frombuffer(file.readframes(10**6), "<i2")
    assert len(audio) == pytest.approx(rate, abs=2)
    assert np.abs(np.fft.rfft(audio)).argmax() == 440


def test_a_piano_roll_shows_notes_whatever_the_title():
    def blue_pixels(tune):
        image = imread(io.BytesIO(hs.dumps(tune, "png")))
        return (image[..., 2] - image[..., 0] > 0.3).sum()

    assert blue_pixels(melody([[0, 2, 69]], title=r"$\oops{$ 曲")) > 1000 > blue_pixels(melody([]))


@pytest.mark.parametrize(
    ("suffix", "start"),
    [
        ("abc", b"X:1"),
        ("mid", b"MThd"),
        ("musicxml", b"<?xml"),
        ("svg", b"<svg"),
        ("wav", b"RIFF"),
        ("png", b"\x89PNG"),
    ],
)
def test_an_empty_melody_is_written(tmp_path, suffix, start):
    hs.write(melody([]), tmp_path / f"a.{suffix}")
    assert (tmp_path / f"a.{suffix}").read_bytes().startswith(start)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    import resource

    (tmp_path / "a.wav").write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(UserError, match="cannot write"):
            hs.write(melody([[0, 2, 69]]), tmp_path / "a.wav")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_writing_to_a_wrong_place_names_the_cause(tmp_path):
    (tmp_path / "a.mid").mkdir()
    for path, cause in [(tmp_path / "a.mid", "a folder"), (tmp_path / "no" / "a.mid", "no such"), (None, "a path")]:
        with pytest.raises(UserError, match=cause):
            hs.write(melody([[0, 2, 69]]), path)


def test_a_midi_object_with_an_impossible_note_is_refused():
    with pytest.raises(hs.ReadError, match="range"):
        hs.read(midi_file(("Piano", False, [60, 200])))
