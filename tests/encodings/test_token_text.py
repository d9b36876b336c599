"""Token text, added tokens, and sequences that break the grammar."""

import pytest
from helpers import made_up_lead_sheets, made_up_tunes
from transformers import AutoTokenizer

import hf_symbolic as hs

(TUNE,) = made_up_tunes(1)


@pytest.mark.parametrize("encoding", ["form", "remi", "abc", "interval", "event1"])
def test_decoded_text_gives_the_same_ids_and_music(encoding):
    tokenizer = hs.MelodyTokenizer(encoding)
    ids = tokenizer.encode_melody(TUNE)
    text, expected = tokenizer.decode(ids), tokenizer.decode_melody(ids)
    assert tokenizer(text).input_ids == tokenizer([text]).input_ids[0] == ids
    bare = tokenizer.decode(ids, skip_special_tokens=True)
    for given in (text, tokenizer(text), bare + "</s>", f"\n{text}\r\n".replace(" ", " \t")):
        assert tokenizer.decode_melody(given) == expected


def test_the_word_at_fault_is_named():
    tokenizer = hs.MelodyTokenizer("remi")
    for read in (tokenizer, tokenizer.decode_melody, lambda text: tokenizer(["bar", text])):
        with pytest.raises(hs.UserError, match="'beats_4x' is not a token of remi: did you mean beats_4"):
            read("beats_4x unit_4")


@pytest.mark.parametrize("encoding", ["form", "remi"])
def test_what_can_be_played_of_a_broken_sequence_is(encoding):
    tokenizer = hs.MelodyTokenizer(encoding)
    words = tokenizer.decode(tokenizer.encode_melody(TUNE)).split()
    broken = " ".join([*words[:20], "unit_4", *words[20:]])
    with pytest.raises(hs.EncodingError, match="'unit_4' cannot stand"):
        tokenizer.decode_melody(broken)
    whole = tokenizer.decode_melody(" ".join(words))
    assert tokenizer.decode_melody(f"Here: {broken} bar", strict=False) == whole


def test_added_tokens_are_saved_and_passed_over(tmp_path):
    tokenizer = hs.MelodyTokenizer("form")
    ids = tokenizer.encode_melody(TUNE)
    tokenizer.add_tokens(["<very good>"])
    tokenizer.save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    text = "<very good>" + tokenizer.decode(ids[1:])
    assert loaded(text).input_ids == [ids[0], len(tokenizer) - 1, *ids[1:]]
    assert loaded.decode_melody(text) == loaded.decode_melody(loaded(text)) == loaded.decode_melody(ids)


def test_a_vocabulary_cannot_be_learnt():
    with pytest.raises(hs.UserError, match="fixed by its grammar"):
        hs.MelodyTokenizer("remi").train_new_from_iterator(["bar bar"], 1000)


def test_many_lead_sheets_get_the_ids_that_each_does_alone():
    tokenizer, sheets = hs.MelodyTokenizer("form", chords=True), made_up_lead_sheets(3)
    together, notes = (tokenizer.encode_melodies(sheets, **given).sequences for given in ({}, {"chords": False}))
    assert [ids.tolist() for ids in together] == [tokenizer.encode_melody(sheet) for sheet in sheets]
    assert [ids.tolist() for ids in notes] == [tokenizer.encode_melody(sheet.without_chords()) for sheet in sheets]
    assert len(notes[0]) < len(together[0])
