import zipfile

import miditoolkit
import pytest
import symusic
from helpers import made_up_tunes

import hf_symbolic as hs
from hf_symbolic.cli import main


@pytest.fixture
def songs(tmp_path):
    midi = miditoolkit.MidiFile()
    for name, lowest in (("Melody", 72), ("Flute", 60)):
        notes = [miditoolkit.Note(80, lowest + n, 480 * n, 480 * n + 456) for n in range(8)]
        midi.instruments.append(miditoolkit.Instrument(0, False, name, notes))
    (tmp_path / "songs/live").mkdir(parents=True)
    for name in ("one.mid", "live/-two.mid"):
        midi.dump(str(tmp_path / "songs" / name))
    return tmp_path / "songs"


def test_the_list_of_tracks_can_be_corrected_and_given_back(songs, tmp_path):
    assert main(f"convert {songs} --out {tmp_path}/first --format abc".split()) == 0
    assert hs.read(tmp_path / "first") == hs.read(songs)
    listing = tmp_path / "first/tracks.csv"
    listing.write_text(listing.read_text().replace("two.mid,1", "two.mid,2"))
    assert main(f"convert {songs} --out {tmp_path}/second --tracks {listing} --as-played".split()) == 0
    first_notes = [
        hs.read(tmp_path / "second" / name)[0].to_dict()["notes"][0] for name in ("one.mid", "live/-two.mid")
    ]
    assert first_notes == [[0, 0.95, 72], [0, 0.95, 60]]


@pytest.mark.parametrize(
    "text", ["one.mid,Flute", "\ufeffTrack;File\r\n2;one.mid\r\n;\r\n", "My list\nfile\ttrack\none\t2"]
)
def test_a_list_of_tracks_as_people_save_it(songs, tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    assert [tune.pitches[0] for tune in hs.read(songs, tracks=tmp_path / "list.csv")] == [72, 60]


def test_a_misspelt_file_in_the_list_is_named(songs):
    with pytest.warns(UserWarning, match="not there, such as onne.mid"):
        hs.read(songs, tracks={"onne.mid": 2})


def test_no_melody_is_lost_to_another_of_its_name_or_written_outside(tmp_path):
    tunes = made_up_tunes(5)
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        archive.writestr("a.abc", hs.dumps(tunes[0], "abc") + "\n" + hs.dumps(tunes[1], "abc"))
        for name, tune in zip(("a-1.mid", "A-1.midi", "../a.mid"), tunes[2:], strict=True):
            archive.writestr(name, hs.dumps(tune, "mid"))
    assert main(f"convert {tmp_path}/in.zip --out {tmp_path}/out".split()) == 0
    assert set(hs.read(tmp_path / "out")) == set(tunes)


@pytest.mark.parametrize("format", ["abc", "mid"])
def test_loads_reads_what_dumps_gives(format):
    (tune,) = made_up_tunes(1)
    assert hs.loads(hs.dumps(tune, format), format) == [tune]
    with pytest.raises(hs.UserError, match="can read only"):
        hs.loads("", "mp3")


SONG = 'X:1\nT:Song\nM:4/4\nL:1/4\nK:Em\n"Em"EFGA|"B7"B2^d2|\n'


@pytest.fixture
def song(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "song.abc").write_text(SONG)


@pytest.mark.usefixtures("song")
def test_the_suffix_names_the_format(tmp_path):
    assert main(["convert", "song.abc", "--out", "new/song.musicxml"]) == 0
    assert "<score-partwise" in (tmp_path / "new/song.musicxml").read_text()
    assert hs.read("new/song.musicxml") == hs.read("song.abc")


def test_several_tunes_make_a_tunebook_and_what_is_lost_is_counted(songs, tmp_path, capsys):
    assert main(f"convert {songs} --out {tmp_path}/book.abc".split()) == 0
    assert hs.read(tmp_path / "book.abc") == hs.read(songs)
    assert "Not kept: other parts (2)." in capsys.readouterr().out
    assert main(f"convert {songs} --out {tmp_path}/book.mid".split()) == 2
    assert "can hold one melody, not 2" in capsys.readouterr().err


@pytest.mark.usefixtures("song")
@pytest.mark.parametrize(
    ("flags", "key", "first", "chords"),
    [
        ("--transpose 2", "F# minor", 66, "F#m C#7"),
        ("--transpose -12", "E minor", 52, "Em B7"),
        ("--key F", "F minor", 65, "Fm C7"),
        ("--key Cm", "C minor", 60, "Cm G7"),
        ("--key Eb", "Eb minor", 63, "Ebm Bb7"),
        ("--key D#", "D# minor", 63, "D#m A#7"),
        ("--lowest A2 --highest E4", "E minor", 52, "Em B7"),
        ("--lowest A2 --highest C#4", "D minor", 50, "Dm A7"),
        ("--key G --highest G4", "G minor", 55, "Gm D7"),
    ],
)
def test_a_tune_is_transposed(flags, key, first, chords):
    assert main(f"convert song.abc --out moved.abc {flags}".split()) == 0
    (tune,) = hs.read("moved.abc")
    assert (str(tune.key), " ".join(map(str, tune.chords))) == (key, chords)
    assert (tune.pitches - first).tolist() == [0, 2, 3, 5, 7, 11]


@pytest.mark.usefixtures("song")
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--out song.abc", "never overwritten"),
        ("--out x.mp3", "the formats are"),
        ("--out x.abc --format mid", "does not match"),
        ("--out x.abc --key F --transpose 1", "not both"),
        ("--out x.abc --key Fmajor", "keeps the mode"),
        ("--out x.abc --lowest C4 --highest G4", "spans 11 semitones"),
        ("--out x --key A --lowest C4 --highest C5", "does not fit C4 to C5"),
    ],
)
def test_what_cannot_be_done_is_refused_and_writes_nothing(flags, cause, tmp_path, capsys):
    assert main(f"convert song.abc {flags}".split()) == 2
    assert cause in capsys.readouterr().err
    assert [file.read_text() for file in tmp_path.iterdir()] == [SONG]


@pytest.mark.parametrize("names", [("song.abc", "song.mid/a.abc"), ("song.mid/a.abc", "song.txt")])
def test_a_file_and_a_folder_of_one_name_are_both_written(names, tmp_path):
    with zipfile.ZipFile(tmp_path / "in.zip", "w") as archive:
        for name in names:
            archive.writestr(name, SONG)
    assert main(f"convert {tmp_path}/in.zip --out {tmp_path}/out".split()) == 0
    assert len(hs.read(tmp_path / "out")) == 2


def test_token_text_becomes_music(run, tmp_path, capsys):
    tokenizer = hs.load_checkpoint(run)[1]
    tunes = made_up_tunes(2)
    whole, broken = (tokenizer.decode(tokenizer.encode_melody(tune)) for tune in tunes)
    (tmp_path / "tokens.txt").write_text(f"{whole}\r\n\r\n{broken.replace('</s>', 'oops')}\r\n", encoding="utf-8-sig")
    command = f"convert {tmp_path}/tokens.txt --tokenizer {run} --out {tmp_path}"
    assert main(f"{command}/strict.abc".split()) == 0
    assert hs.read(tmp_path / "strict.abc") == tunes[:1]
    assert "'oops'" in capsys.readouterr().out
    assert main(f"{command}/all.abc --lenient".split()) == 0
    assert hs.read(tmp_path / "all.abc") == tunes


def test_chords_are_found_for_convert_and_inspect(tmp_path, capsys):
    tune = hs.loads('X:1\nL:1/2\nK:C\n"C"eg|"F"af|"G"dB|"C"c2|', "abc")[0]
    song = symusic.Score.from_midi(hs.dumps(tune, "mid", accompaniment=True))
    song.markers.clear()
    song.dump_midi(tmp_path / "song.mid")
    assert main(f"convert {tmp_path}/song.mid --find-chords --out {tmp_path}/sheet.abc".split()) == 0
    assert hs.read(tmp_path / "sheet.abc") == [tune]
    assert main(f"inspect {tmp_path}/song.mid --find-chords".split()) == 0
    assert "chords: C | F | G | C" in capsys.readouterr().out
