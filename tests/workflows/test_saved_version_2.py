"""A corpus of format version 2 and a `form` checkpoint trained on it. Never made again, they must keep opening."""

import json

import pytest
from helpers import ROOT, read_abc
from transformers import AutoModelForCausalLM, AutoTokenizer

import hf_symbolic as hs

SAVED = ROOT / "tests" / "saved" / "2"
TUNES = {tune.title: tune for tune in read_abc((SAVED / "tunes.abc").read_text())}
REFERENCE = json.loads((SAVED / "reference.json").read_text())


def test_the_corpus_keeps_its_notes_and_labels():
    corpus = hs.load_corpus(SAVED / "corpus")
    tunes = {tune.title: tune for split in corpus.values() for tune in hs.to_melodies(split)}
    assert tunes == TUNES
    assert {title: (tune.kind, tune.tempo, str(tune.key)) for title, tune in tunes.items()} == {
        "Small jig": ("jig", 168, "D major"),
        "Small polka": ("polka", 132, "E dorian"),
        "Small waltz": ("waltz", 92.5, "G minor"),
    }
    assert list(corpus["train"]["title"]) == ["Small polka"]


@pytest.mark.parametrize("title", REFERENCE)
def test_the_checkpoint_gives_the_stored_ids_and_bits(title):
    model, tokenizer = hs.load_checkpoint(SAVED / "form")
    tune, stored = TUNES[title], REFERENCE[title]
    assert tokenizer.encode_melody(tune) == stored["ids"]
    assert tokenizer.decode_melody(stored["ids"]) == tune
    assert hs.bits_per_note(model, tokenizer, [tune]) == pytest.approx(stored["bits_per_note"], rel=1e-4)


def test_the_auto_classes_open_the_checkpoint_whole():
    hs.register()
    model, loading = AutoModelForCausalLM.from_pretrained(SAVED / "form", output_loading_info=True)
    assert not any(loading.values())
    assert (model.generation_config.temperature, model.generation_config.min_p) == (0.97, 0.01)
    assert AutoTokenizer.from_pretrained(SAVED / "form").encoding == "form"


def test_the_checkpoint_knows_which_kinds_it_learnt():
    model, tokenizer = hs.load_checkpoint(SAVED / "form")
    (tune,) = hs.sample(model, tokenizer, kind="polka", meter="2/4", bars=4, seed=0, max_tokens=1000)
    assert (tune.kind, tune.bars) == ("polka", 4)
    with pytest.raises(hs.UserError, match="learnt no jig: it knows polka"):
        hs.sample(model, tokenizer, kind="jig")


def test_a_checkpoint_with_chords_gives_the_stored_ids_and_bits():
    model, tokenizer = hs.load_checkpoint(SAVED / "chords")
    stored = json.loads((SAVED / "chords.json").read_text())
    (tune,) = read_abc(stored["abc"])
    assert [ids.tolist() for ids in tokenizer.encode_for_training(tune)] == stored["ids"]
    assert [tokenizer.decode_melody(ids).chords for ids in stored["ids"]] == [(), tune.chords, tune.chords]
    assert hs.bits_per_note(model, tokenizer, [tune]) == pytest.approx(stored["bits_per_note"], rel=1e-4)
