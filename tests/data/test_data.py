import hashlib
import json
import shutil
from http.server import BaseHTTPRequestHandler

import numpy as np
import pytest
from helpers import made_up_tunes, melody, serve
from transformers import DataCollatorForLanguageModeling

import hf_symbolic as hs
from hf_symbolic.data import sources
from hf_symbolic.data.collator import MelodyCollator
from hf_symbolic.data.corpus import Selection, prepare_corpus
from hf_symbolic.data.reading import SourceOptions
from hf_symbolic.formats import write_numbered
from hf_symbolic.formats.abc.writer import to_abc


def everything(corpus):
    return [tune for split in corpus.values() for tune in hs.to_melodies(split)]


def sides(corpus):
    return {title: name for name, split in corpus.items() for title in split["title"]}


def test_folk_is_read_and_no_opening_crosses_the_split():
    corpus = hs.load_corpus("folk")
    assert sum(corpus.num_rows.values()) >= 0.97 * 4248  # about a hundred are exact copies
    assert corpus["test"].num_rows == pytest.approx(412, abs=8)
    train, validation, test = ({tuple(np.diff(t.pitches[:20])) for t in hs.to_melodies(s)} for s in corpus.values())
    assert not train & test
    assert not validation & (train | test)


def test_rows_hold_melodies_exactly(tunes):
    corpus = hs.load_corpus(tunes)
    assert set(everything(corpus)) == set(made_up_tunes(80))
    assert hs.Melody.from_dict(corpus["test"][1]) == hs.to_melodies(corpus["test"])[1]
    assert corpus.num_rows == {"train": 64, "validation": 8, "test": 8}


def test_versions_of_a_tune_stay_together_whatever_the_file_order(tmp_path):
    versions = []
    for tune in made_up_tunes(30, bars=16):
        notes = tune.transpose(3).to_dict()["notes"]
        for note in notes[2::25]:  # another setting: a different opening, and changes all along
            note[2] += 1
        versions += [tune, melody(notes, title=f"{tune.title} again")]
    write_numbered(versions, tmp_path / "forwards", "abc")
    write_numbered(versions[::-1], tmp_path / "backwards", "abc")
    side = sides(hs.load_corpus(tmp_path / "forwards"))
    assert all(side[f"Tune {n}"] == side[f"Tune {n} again"] for n in range(30))
    assert list(side.values()).count("test") == 6
    assert side == sides(hs.load_corpus(tmp_path / "backwards"))


def test_filters_never_bring_a_held_out_tune_into_train(tmp_path):
    write_numbered(made_up_tunes(20) + made_up_tunes(10, 6, seed=1, meter="3/4"), tmp_path, "mid")
    whole = hs.load_corpus(tmp_path)
    for options in ({"meter": "3/4"}, {"min_bars": 5}):
        chosen = hs.load_corpus(tmp_path, **options)
        assert sum(chosen.num_rows.values()) == 10
        for name in whole:
            assert {tune for tune in hs.to_melodies(whole[name]) if tune.bars == 6} <= set(
                everything(chosen) if name == "train" else hs.to_melodies(chosen[name])
            )
    assert sum(hs.load_corpus(whole, max_bars=4).num_rows.values()) == 20
    with pytest.raises(hs.UserError, match="no melody"):
        hs.load_corpus(tmp_path, meter="7/8")


def test_the_cache_notices_a_changed_file_and_changed_settings(tmp_path):
    file = tmp_path / "a.abc"
    file.write_text("X:1\nK:D\nDEF|\n")
    first = hs.load_corpus(file)
    assert hs.load_corpus(file).cache_files == first.cache_files
    assert hs.load_corpus(file, white_keys=True)["train"][0]["pitches"] == [60, 62, 64]
    file.write_text("X:1\nK:D\nDEG|\n")
    assert hs.load_corpus(file)["train"][0]["pitches"] == [62, 64, 67]


def test_a_prepared_corpus_lists_bad_files_and_is_left_untouched(tunes, tmp_path):
    shutil.copytree(tunes, tmp_path / "in")
    (tmp_path / "in" / "bad.mid").write_bytes(b"not MIDI")
    out = tmp_path / "out"
    prepare_corpus(tmp_path / "in", out, Selection(meter="4/4"), SourceOptions())
    files = sorted(out.rglob("*"))
    with pytest.warns(UserWarning, match=r"skipped 1: bad\.mid"):
        hs.tokenize_corpus(hs.load_corpus(out), hs.MelodyTokenizer())
    assert sorted(out.rglob("*")) == files
    assert not any(str(tmp_path).encode() in file.read_bytes() for file in files if file.is_file())

    (out / "corpus.json").write_text(json.dumps({"format_version": 99, "skipped": []}))
    with pytest.raises(hs.UserError, match="format version 99"):
        hs.load_corpus(out)


def test_downloads_are_checked_and_state_their_terms(monkeypatch, tmp_path):
    content = "\n".join(map(to_abc, made_up_tunes(5))).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = content if self.path == "/good" else content[:-9]
            self.send_response(404 if self.path == "/gone" else 200)
            self.end_headers()
            self.wfile.write(body)

    def point_at(url):
        download = sources.Download(url, hashlib.sha256(content).hexdigest(), "book.abc", "Be kind.")
        monkeypatch.setitem(sources.DOWNLOADS, "nottingham", download)

    (tmp_path / "copy.abc").write_bytes(content)
    (tmp_path / "other.abc").write_bytes(content[:-9])
    with serve(Handler) as address, pytest.warns(UserWarning, match="Be kind"):
        for path, cause in (("/gone", "cannot download"), ("/changed", "hash")):
            point_at(address + path)
            with pytest.raises(hs.UserError, match=cause):
                hs.load_corpus("nottingham")
        assert len(everything(hs.load_corpus(f"nottingham={tmp_path / 'copy.abc'}"))) == 5
        with pytest.raises(hs.UserError, match="not the published"):
            hs.load_corpus(f"nottingham={tmp_path / 'other.abc'}")
        point_at(address + "/good")
        assert set(everything(hs.load_corpus("nottingham"))) == set(made_up_tunes(5))


@pytest.mark.parametrize("streaming", [False, True])
def test_windows_predict_every_token_once(tunes, streaming):
    corpus, tokenizer = hs.load_corpus(tunes, streaming=streaming), hs.MelodyTokenizer()
    windows = [row["input_ids"] for row in hs.tokenize_corpus(corpus, tokenizer, max_length=16)["test"]]
    targets = [token for tune in hs.to_melodies(corpus["test"]) for token in tokenizer.encode_melody(tune)[1:]]
    assert [token for window in windows for token in window[1:]] == targets
    assert max(map(len, windows)) == 16


def test_stride_and_transposition_touch_the_training_split_alone(tunes):
    corpus, tokenizer = hs.load_corpus(tunes), hs.MelodyTokenizer()
    plain, shifted = (hs.tokenize_corpus(corpus, tokenizer, transpose=n) for n in (0, 2))
    assert shifted.num_rows == plain.num_rows | {"train": 5 * 64}
    assert tokenizer.decode_melody(shifted["train"][0]["input_ids"]) == hs.to_melodies(corpus["train"])[0].transpose(-2)
    apart, dense = (hs.tokenize_corpus(corpus, tokenizer, 20, stride) for stride in (None, 3))
    assert dense["train"][1]["input_ids"] == plain["train"][0]["input_ids"][3:23]
    assert dense["validation"]["input_ids"][:] == apart["validation"]["input_ids"][:]


def test_tokenising_says_what_it_moved_and_left_out(tmp_path):
    loose = [melody([[n + 0.07, 0.8, 60 + n * step] for n in range(8)]) for step in (1, 2, 3)]
    write_numbered([*loose, melody([[0, 1, 60]], "3/4")], tmp_path)
    with pytest.warns(UserWarning) as caught:
        windows = hs.tokenize_corpus(hs.load_corpus(tmp_path), hs.MelodyTokenizer(resolution=4, meter="4/4"))
    assert sum(windows.num_rows.values()) == 3
    assert "left out 1 melodies" in str(caught[0].message)
    assert "moves 100% of its 24 notes" in str(caught[1].message)


def test_our_collator_gives_what_the_stock_one_does(tunes):
    tokenizer = hs.MelodyTokenizer()
    rows = list(hs.tokenize_corpus(hs.load_corpus(tunes), tokenizer)["test"].select_columns("input_ids"))
    stock = DataCollatorForLanguageModeling(tokenizer, mlm=False)(rows)
    ours = MelodyCollator(tokenizer.pad_token_id)(rows)
    assert {name: ours[name].tolist() for name in ours} == {name: stock[name].tolist() for name in stock}
