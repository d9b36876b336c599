"""Every file under a source is read, listed with a reason, or plainly not music."""

import io
import os
import zipfile
from pathlib import Path

import pytest

import hf_symbolic as hs
from hf_symbolic.formats import scan
from hf_symbolic.formats.discovery import search as finding

CASES = Path(__file__).parents[1] / "cases"
TUNE = b"X:1\nK:C\nCDEF GABc|\n"
SCORE = (CASES / "musicxml" / "plain.musicxml").read_bytes()
MIDI = (CASES / "midi" / "plain.mid").read_bytes()
NOT_MUSIC = {
    "README.txt": b"Made on Friday.\nK: Kevin's tunes\nX: not checked\n| a | b |\n|---|---|\n",
    "LICENSE.txt": "Permission is granted.".encode("utf-16"),
    "LICENSE": b"Permission is granted.",
    "empty.txt": b"",
    "meta.xml": b'<?xml version="1.0"?><!-- <score-partwise> --><metadata><a/></metadata>',
    "cover.jpg": b"\xff\xd8",
    "scores.json.gz": b"\x1f\x8b",
    ".git/a.abc": TUNE,
}
MUSIC = {"a.abc": TUNE, "b.txt": TUNE.decode().encode("utf-16"), "c.xml": SCORE, "d": TUNE, "e": MIDI}
DAMAGED = {
    "bad.abc": b"words",
    "bad.mid": b"",
    "bad.txt": b"X:1\nK:Q\nCDEF|\n",
    "headless.txt": b"CDEF GABc|cBAG FEDC|\n",
    "half.xml": SCORE[: len(SCORE) // 2],
    "start.xml": SCORE[:12],
    "mei.xml": b"<mei></mei>",
    "bad.zip": b"PK",
    **dict.fromkeys(["a.mscz", "a.tar.gz", "a.7z", "a.gz", "a.mid.gz", "a.MEI"], b"?"),
}


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def fill(folder, members):
    for name, data in members.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return folder


def read_and_listed(path):
    outcomes = list(scan(path))
    return [o.source for o in outcomes if o.melody], {o.source: o.reason for o in outcomes if o.melody is None}


@pytest.mark.parametrize("in_zip", [False, True])
def test_music_is_read_or_listed_and_the_rest_ignored(tmp_path, in_zip):
    members = NOT_MUSIC | MUSIC | DAMAGED
    path = fill(tmp_path, {"all.zip": zipped(members)}) / "all.zip" if in_zip else fill(tmp_path, members)
    read, listed = read_and_listed(path)
    assert (set(read), set(listed)) == (set(MUSIC), set(DAMAGED))
    assert ".mscz files cannot be read" in listed["a.mscz"]


@pytest.mark.parametrize(("name", "cause"), [("README.txt", "README"), ("meta.xml", "root"), ("cover.jpg", "only")])
def test_a_file_named_directly_gets_a_reason(tmp_path, name, cause):
    with pytest.raises(hs.ReadError, match=cause):
        hs.read(fill(tmp_path, NOT_MUSIC) / name)


def test_links_are_followed_once(tmp_path):
    fill(tmp_path, {"tunes/real/a.abc": TUNE, "elsewhere/b.abc": TUNE, "beside.abc": TUNE})
    links = {"alias": "real", "copy.abc": "real/a.abc", "more": "../elsewhere", "more2": "../elsewhere"}
    links |= {"real/loop": "..", "up": "..", "gone": "nowhere", "gone.mid": "nowhere.mid", "self.abc": "self.abc"}
    for name, target in links.items():
        (tmp_path / "tunes" / name).symlink_to(target)
    read, listed = read_and_listed(tmp_path / "tunes")
    assert read == ["more/b.abc", "real/a.abc"]
    assert listed == dict.fromkeys(["gone", "gone.mid", "self.abc"], "a broken link")


def test_zips_in_zips_are_read_within_the_limits(tmp_path, monkeypatch):
    data = zipped({"a.abc": TUNE})
    for _ in range(3):
        data = zipped({"a.abc": TUNE, "z.zip": data})
    read, listed = read_and_listed(fill(tmp_path, {"z.zip": data}))
    assert read == ["z.zip/a.abc", "z.zip/z.zip/a.abc", "z.zip/z.zip/z.zip/a.abc"]
    assert "limit of 3" in listed["z.zip/z.zip/z.zip/z.zip"]
    monkeypatch.setattr(finding, "MAX_ARCHIVE_BYTES", len(data))
    assert "limit" in read_and_listed(tmp_path)[1]["z.zip/z.zip"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_zip_members_of_one_name_are_both_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.abc", "X:1\nK:C\nC|")
        archive.writestr("a.abc", "X:1\nK:C\nD|")
    assert [tune.pitches[0] for tune in hs.read(tmp_path / "a.zip")] == [60, 62]


@pytest.mark.parametrize("name", ["x.txt", "x.mid", "x.zip", "x"])
def test_a_pipe_is_listed_and_never_opened(tmp_path, name):
    os.mkfifo(tmp_path / name)
    assert read_and_listed(tmp_path) == ([], {name: "a pipe or a device, not a file"})
    with pytest.raises(hs.ReadError, match="a pipe"):
        hs.read(tmp_path / name)


def test_an_unreadable_folder_is_listed(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):
        if Path(path).name == "locked":  # chmod would not stop root
            raise PermissionError(13, "Permission denied")
        return real(path)

    fill(tmp_path, {"a.abc": TUNE, "locked/b.abc": TUNE})
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert read_and_listed(tmp_path) == (["a.abc"], {"locked": "the folder cannot be read (permission denied)"})


def test_names_that_are_not_utf8_become_text(tmp_path):
    (outcome,) = scan(fill(tmp_path, {os.fsdecode("Café/Noël.mid".encode("latin-1")): MIDI}))
    assert (outcome.source, outcome.melody.title) == ("Café/Noël.mid", "Noël")
