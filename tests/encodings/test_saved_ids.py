"""A saved tokenizer gives the same ids for ever. The digests were made by release 0.2.0: never make them again."""

import json
from pathlib import Path

import pytest
from varied_tunes import digests

from hf_symbolic.analysis import keys, parts
from hf_symbolic.encodings.form import frozen

SAVED = {
    name: text.split() for name, text in json.loads(Path(__file__).with_name("saved_ids.json").read_text()).items()
}


@pytest.mark.parametrize("name", SAVED)
def test_ids_are_those_of_the_release(name):
    assert digests(name, len(SAVED[name])) == SAVED[name]


def test_the_tunes_notice_a_change_of_cost(monkeypatch):
    monkeypatch.setitem(frozen.PART_COSTS.by_length, 16, 1.5)
    assert digests("form", 40) != SAVED["form"][:40]


def test_the_weights_of_analysis_do_not_reach_the_ids(monkeypatch):
    monkeypatch.setitem(parts._COSTS.by_length, 16, -5)
    monkeypatch.setattr(keys._WEIGHTS, "keys", keys._WEIGHTS.keys[::-1])
    assert digests("form", 40) == SAVED["form"][:40]
