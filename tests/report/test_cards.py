from dataclasses import replace

import pytest
from huggingface_hub import ModelCard
from huggingface_hub.utils import validate_repo_id
from hypothesis import example, given
from hypothesis import strategies as st

import hf_symbolic as hs
from hf_symbolic.report.text.cards import hub_name, write_adapter_card, write_model_card
from hf_symbolic.training.run_folder import read_results


@given(st.text("a_-./ é文git", max_size=120) | st.text())
@example("reels - v2")
@example("tunes.git")
@example("a" * 95 + ".b")
def test_any_name_becomes_one_that_the_hub_takes(name):
    validate_repo_id(hub_name(name))


@pytest.mark.parametrize(
    ("write", "library", "relation"),
    [(write_model_card, "transformers", "finetune"), (write_adapter_card, "peft", "adapter")],
)
def test_a_card_names_its_licence_data_start_and_scores(write, library, relation, run, tmp_path):
    results = read_results(run)
    corpus = replace(results.corpus, name="me/tunes", terms="For study only.")
    write(replace(results, corpus=corpus, started_from="me/start"), hs.Recipe.preset(), tmp_path / "README.md")
    card = ModelCard.load(tmp_path / "README.md")
    assert (card.data.license, card.data.datasets, card.data.base_model) == ("other", ["me/tunes"], "me/start")
    assert (card.data.library_name, card.data["base_model_relation"]) == (library, relation)
    scores = {score.metric_type: score.metric_value for score in card.data.eval_results}
    assert scores["bits_per_note"] == pytest.approx(results.bits_per_note, abs=1e-4)
    assert "For study only" in card.text
