import pytest
from datasets import Dataset
from helpers import made_up_tunes, melody
from transformers import DataCollatorForLanguageModeling

import hf_symbolic as hs
from hf_symbolic.data import windows
from hf_symbolic.encodings import ENCODINGS


@pytest.fixture(scope="module")
def split(tunes):
    return hs.load_corpus(tunes)["validation"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_shape_of_music_gives_the_ids_of_encode_melody(split, encoding):
    tokenizer, melodies = hs.MelodyTokenizer(encoding), hs.to_melodies(split)
    expected = [tokenizer.encode_melody(tune) for tune in melodies]
    dicts = [tune.to_dict() for tune in melodies]
    for one in (melodies[0], split[0], dicts[0]):
        assert tokenizer(one)["input_ids"] == tokenizer.encode(one) == expected[0]
    for many in (melodies, iter(melodies), split, split[:], list(split), dicts, Dataset.from_list(dicts)[:]):
        assert tokenizer(many)["input_ids"] == expected
    assert tokenizer(split[:1])["input_ids"] == expected[:1]
    assert tokenizer(melodies[0], add_special_tokens=False)["input_ids"] == expected[0][1:-1]


def test_padding_truncation_and_tensors():
    tokenizer, melodies = hs.MelodyTokenizer("form"), [*made_up_tunes(1, bars=1), *made_up_tunes(1, bars=8)]
    short, long = map(tokenizer.encode_melody, melodies)
    batch = tokenizer(melodies, padding=True, truncation=True, max_length=40, return_tensors="pt")
    assert batch["input_ids"].tolist() == [short + [tokenizer.pad_token_id] * (40 - len(short)), long[:40]]
    assert batch["attention_mask"].sum(1).tolist() == [len(short), 40]
    pieces = tokenizer(melodies, truncation=True, max_length=len(long) - 1, return_overflowing_tokens=True)
    assert pieces["overflow_to_sample_mapping"] == [0, 1, 1]


def test_no_words_are_still_text():
    tokenizer = hs.MelodyTokenizer()
    assert tokenizer([], is_split_into_words=True)["input_ids"] == [tokenizer.bos_token_id]


@pytest.mark.parametrize(("style", "processes"), [(None, None), (None, 2), ("torch", None), ("numpy", None)])
@pytest.mark.parametrize("batched", [False, True])
def test_inside_map(split, style, processes, batched):
    tokenizer = hs.MelodyTokenizer("abc")
    rows = split.with_format(style).map(tokenizer, batched=batched, num_proc=processes, keep_in_memory=True)
    rows = rows.with_format(None)
    assert rows["input_ids"][:] == [tokenizer.encode_melody(tune) for tune in hs.to_melodies(split)]
    assert rows["source"][:] == split["source"][:]


def test_what_cannot_be_tokenized_is_named(tunes):
    tokenizer, waltz = hs.MelodyTokenizer(meter="4/4"), melody([[0, 1, 60]], "3/4", title="Waltz")
    for given, message in [
        ([*made_up_tunes(1), waltz], "'Waltz': not wholly"),
        ([waltz, 3], "int is not a melody"),
        (hs.load_corpus(tunes), "one split"),
        ([], "empty"),
    ]:
        with pytest.raises(hs.UserError, match=message):
            tokenizer(given)


@pytest.mark.parametrize("rows_per_process", [10_000, 2])
def test_windows_lead_back_to_their_melody(split, monkeypatch, rows_per_process):
    monkeypatch.setattr(windows, "_ROWS_PER_PROCESS", rows_per_process)
    monkeypatch.setattr(windows, "tokens_key", lambda *_: None)
    tokenizer, split = hs.MelodyTokenizer(), split.select([5, 3, 0, 1])
    rows = list(hs.tokenize_corpus(split, tokenizer, max_length=16))
    for number, tune in enumerate(hs.to_melodies(split)):
        targets = [token for row in rows if row["row"] == number for token in row["input_ids"][1:]]
        assert targets == tokenizer.encode_melody(tune)[1:]
    assert len(DataCollatorForLanguageModeling(tokenizer, mlm=False)(rows)["labels"]) == len(rows)
    stream = hs.tokenize_corpus(split.to_iterable_dataset(), tokenizer, max_length=16)
    assert [row["source"] for row in stream] == [split[row["row"]]["source"] for row in rows]
