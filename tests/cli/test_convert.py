import zipfile

import miditoolkit
import pytest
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
