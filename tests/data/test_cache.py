"""The cache can only cost time, and a prepared folder is whole or absent."""

import errno
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest
from huggingface_hub import cached_assets_path

import hf_symbolic as hs
from hf_symbolic.data import cache
from hf_symbolic.data.corpus import Selection, prepare_corpus
from hf_symbolic.data.reading import SourceOptions
from hf_symbolic.encodings import ENCODINGS, Settings
from hf_symbolic.files import claim
from hf_symbolic.scoring.baseline import ngram_scores

DAMAGE = {
    "halved": lambda data: data[: len(data) // 2],
    "altered": lambda data: data[:-20] + bytes([data[-20] ^ 1]) + data[-19:],
    "missing": None,
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    here = partial(cached_assets_path, assets_dir=tmp_path / "cache")
    monkeypatch.setattr("huggingface_hub.cached_assets_path", here)
    return tmp_path / "cache"


def prepare(source, out):
    prepare_corpus(source, out, Selection(), SourceOptions())
    return out


def results(source):
    corpus, tokenizer = hs.load_corpus(source), hs.MelodyTokenizer("remi")
    held_out = [hs.to_melodies(corpus[name]) for name in ("validation", "test")]
    ngrams = ngram_scores(("tunes", "test"), tokenizer, corpus["train"], *map(tokenizer.encode_melodies, held_out))
    return held_out, hs.tokenize_corpus(corpus, tokenizer)["train"][:], ngrams


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_rebuilt_and_never_copied(tunes, home, tmp_path, damage):
    expected = results(tunes)
    for file in [*home.rglob("*.arrow"), *home.rglob("scores.json")]:
        data = file.read_bytes()
        file.unlink()
        if DAMAGE[damage]:
            file.write_bytes(DAMAGE[damage](data))
    assert results(prepare(tunes, tmp_path / "out")) == results(tunes) == expected


def test_a_cache_that_cannot_be_made_or_is_full_is_done_without(tunes, home):
    home.write_text("in the way")
    assert len(results(tunes)[0][0]) == 8
    home.unlink()

    def build(folder):
        (folder / "a").write_text("whole")
        if home in folder.parents:
            raise OSError(errno.ENOSPC, "No space left on device")

    assert (cache.cached("ngrams", "full", build) / "a").read_text() == "whole"
    assert not list(home.rglob("a"))


def test_an_entry_asked_for_twice_at_once_is_built_once(home):
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.1)
        (folder / "a").write_text("whole")

    with ThreadPoolExecutor() as pool:
        texts = list(pool.map(lambda _: (cache.cached("ngrams", "key", build) / "a").read_text(), range(3)))
    assert (texts, len(builds)) == (["whole"] * 3, 1)


def test_keys_follow_code_at_any_depth_and_library_versions(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)
    (tmp_path / "a" / "b").mkdir(parents=True)
    digests = {cache._code_digest.__wrapped__()}
    (tmp_path / "a" / "b" / "c.py").write_text("LIMIT = 1")
    digests.add(cache._code_digest.__wrapped__())
    monkeypatch.setattr(cache.metadata, "version", lambda _: "0")
    assert len(digests | {cache._code_digest.__wrapped__()}) == 3


def test_a_users_encoding_follows_its_constants(tunes):
    shift = [0]

    class Shifted(ENCODINGS["remi"]):
        def write(self, melody):
            return super().write(melody.transpose(shift[0]))

    corpus, tokenizer = hs.load_corpus(tunes), hs.MelodyTokenizer("remi")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenizer.grammar, "encoding", Shifted(Settings()))
        for shift[0] in (0, 2):
            ids = hs.tokenize_corpus(corpus["test"], tokenizer)[0]["input_ids"]
            assert tokenizer.decode_melody(ids) == hs.to_melodies(corpus["test"])[0].transpose(shift[0])


def test_windows_follow_the_key_of_the_same_notes(tmp_path):
    tokenizer = hs.MelodyTokenizer("abc")
    for key in ("C", "G", "Am"):
        (tmp_path / "a.abc").write_text(f"X:1\nM:4/4\nL:1/4\nK:{key}\nCDEG|ABcd|\n")
        split = hs.load_corpus(tmp_path / "a.abc")["train"]
        expected = list(tokenizer.encode_melody(hs.to_melodies(split)[0]))
        assert hs.tokenize_corpus(split, tokenizer)[0]["input_ids"] == expected


def test_prepare_claims_its_folder_and_takes_a_dot_or_a_link(tunes, tmp_path, monkeypatch):
    with claim(tmp_path / "busy"), pytest.raises(hs.UserError, match="in use"):
        prepare(tunes, tmp_path / "busy")
    for name in ("here", "target"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("target")
    monkeypatch.chdir(tmp_path / "here")
    for out in (Path(), tmp_path / "link"):
        assert hs.load_corpus(prepare(tunes, out)).num_rows["train"] == 64
        assert {path.name for path in out.iterdir()} == {
            "train",
            "validation",
            "test",
            "corpus.json",
            "dataset_dict.json",
        }


def test_an_interrupted_prepare_leaves_nothing(tunes, tmp_path, monkeypatch):
    rename = Path.rename

    def interrupted(path, target):
        if path.name == "corpus.json":
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        prepare(tunes, tmp_path / "new" / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["corpus.json", "dataset_dict.json", "test/state.json", "test/data-*"])
@pytest.mark.parametrize("content", [b"{}", b"[1]", b"", slice(40), slice(-8)])
def test_a_damaged_prepared_folder_gets_one_sentence(tunes, tmp_path, name, content):
    file = next(prepare(tunes, tmp_path / "out").glob(name))
    file.write_bytes(content if isinstance(content, bytes) else file.read_bytes()[content])
    with pytest.raises(hs.UserError, match="damaged"):
        prepare(tmp_path / "out", tmp_path / "copy")
    assert not (tmp_path / "copy").exists()


def test_latin_1_folder_names(tunes, tmp_path):
    source = shutil.copytree(tunes, tmp_path / os.fsdecode(b"m\xe9lodies"))
    corpus = hs.load_corpus(prepare(source, tmp_path / "out"))
    assert corpus["train"].info.dataset_name == "m\ufffdlodies"
    with pytest.raises(hs.UserError, match="UTF-8"):
        prepare(tunes, source / "out")


@pytest.mark.parametrize(
    "options",
    [
        {"min_bars": "4"},
        {"max_bars": 0},
        {"min_bars": 9, "max_bars": 2},
        {"white_keys": "no"},
        {"streaming": "no"},
        {"track": 1.5},
        {"track": 1},
        {"column": "abc"},
        {"meter": ""},
    ],
)
def test_a_setting_that_cannot_apply_is_named(tunes, tmp_path, options):
    with pytest.raises(hs.UserError, match=next(iter(options))):
        hs.load_corpus(prepare(tunes, tmp_path / "out"), **options)


def test_wrong_types_get_one_sentence(tunes):
    for source in (None, 3, "", [3], {}, {"train": [1]}, "~nobody-here", "x" * 5000):
        with pytest.raises(hs.UserError):
            hs.load_corpus(source)
    corpus, tokenizer = hs.load_corpus(tunes), hs.MelodyTokenizer()
    with pytest.raises(hs.UserError, match="no column 'source'"):
        hs.load_corpus({**corpus, "test": corpus["train"].remove_columns("source")})
    with pytest.warns(UserWarning, match="terms"), pytest.raises(hs.UserError, match="not the published"):
        hs.load_corpus("nottingham=~nobody-here")
    for arguments in (("folk", tokenizer), (corpus, "abc"), (corpus, tokenizer, 9.5), (corpus, tokenizer, 9, "2")):
        with pytest.raises(hs.UserError):
            hs.tokenize_corpus(*arguments)
