import io
import shutil
import subprocess
import wave
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from xml.etree import ElementTree

import music21
import pytest
from helpers import made_up_tunes, melody, read_abc

import hf_symbolic as hs
from hf_symbolic.errors import UserError
from hf_symbolic.key import Key

JIG = "X:1\nR:jig\nM:6/8\nL:1/8\nQ:3/8=110\nK:Edor\n|:B|E2B BAB|(3cde f g>fe|d3- d^AB|1 E3 E2:|2 e3 e2|]\n"
TITLE = '曲 <script>alert(1)</script> & 100% "Café" \\'


@pytest.mark.parametrize("format", ["abc", "musicxml", "mxl", "mid"])
@pytest.mark.parametrize("key", ["E dorian", "C major", "F minor"])
def test_title_key_kind_and_tempo_read_back(format, key):
    tune = replace(read_abc(JIG)[0], title=TITLE * 4, key=Key.parse(key), kind="gånglåt")
    (read,) = hs.loads(hs.dumps(tune, format), format)
    assert (read, read.title, str(read.key), read.kind, read.tempo) == (tune, TITLE * 4, key, "gånglåt", 165)


@pytest.mark.parametrize(
    ("field", "tempo"),
    [("1/2=60", 120), ('"Brisk" 1/4=96', 96), ("180", 90), ("C2=100", 100), ("Allegro", None), ("1/4=0", None)],
)
def test_abc_tempo(field, tempo):
    assert read_abc(f"X:1\nQ:{field}\nL:1/8\nK:C\nCD[Q:1/4=50]EF|\n")[0].tempo == tempo


def test_kern_tempo_and_kind():
    (tune,) = hs.loads("!!!AGN: Waltz\n**kern\n*M3/4\n*MM150\n2.c\n*-\n", "krn")
    assert (tune.tempo, tune.kind) == (150, "waltz")


def test_a_metronome_mark_gives_the_tempo_where_there_is_none_for_playback():
    xml = hs.dumps(read_abc(JIG)[0], "musicxml").replace('<sound tempo="165" />', "")
    assert "<sound" not in xml
    assert hs.loads(xml, "xml")[0].tempo == 165


def test_wav_plays_at_the_tempo():
    with wave.open(io.BytesIO(hs.dumps(replace(melody([[0, 3, 69]]), tempo=60), "wav"))) as file:
        assert file.getnframes() / file.getframerate() == pytest.approx(3, abs=0.01)


def test_music21_plays_our_musicxml():
    (tune,) = read_abc(JIG)
    score = music21.converter.parseData(hs.dumps(tune, "musicxml"), format="musicxml")
    notes = score.parts[0].expandRepeats().stripTies().flatten().notes
    assert [[float(note.quarterLength), note.pitch.midi] for note in notes] == [
        note[1:] for note in tune.to_dict()["notes"]
    ]


def test_a_tunebook_is_numbered_and_titled(tmp_path):
    tunes = [*read_abc(JIG), *made_up_tunes(2)]
    hs.write([tunes[0].titled(""), *tunes[1:]], tmp_path / "book.abc")
    assert hs.read(tmp_path / "book.abc") == tunes
    text = (tmp_path / "book.abc").read_text()
    assert text.startswith("X:1\nT:Jig 1\nR:jig\n") and "\n\nX:3\n" in text
    with pytest.raises(UserError, match="holds one Melody"):
        hs.dumps(tunes, "mid")


@pytest.mark.skipif(not shutil.which("abcm2ps"), reason="abcm2ps is not installed")
def test_abcm2ps_accepts_odd_lengths_and_crowded_bars(tmp_path):
    crowded = melody([[n / 4, 0.25, 60 + n * n % 17] for n in range(128)])
    hs.write([*read_abc(JIG), crowded, melody([[0, 2.5, 60], [2.5, 1.25, 62], [4, 4 / 3, 64]])], tmp_path / "a.abc")
    run = subprocess.run(["abcm2ps", "a.abc"], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, "error" in run.stderr) == (0, False)


def test_svg_shows_every_note_and_keeps_the_title_as_text():
    tune = melody([[n, 1, 60 + n] for n in range(12)], title=TITLE)
    root = ElementTree.fromstring(tune._repr_svg_())
    assert sum(element.get("class") == "note" for element in root.iter()) == 12
    assert TITLE in "".join(root.itertext())
    assert root.find(".//{*}script") is None
    links = [value for element in root.iter() for name, value in element.items() if name.endswith("href")]
    assert links and all(link.startswith("#") for link in links)


def test_svg_is_the_same_from_any_thread():
    (tune,) = read_abc(JIG)
    first = hs.dumps(tune, "svg")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(hs.dumps, tune, "svg").result() == first
