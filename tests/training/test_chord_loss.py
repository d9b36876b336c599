import pytest
import torch
from helpers import made_up_lead_sheets, tiny_model
from torch.nn import functional as F

import hf_symbolic as hs
from hf_symbolic.data.collator import MelodyCollator
from hf_symbolic.training.chord_loss import HARMONIZING_WEIGHT, weighing_chords


@pytest.mark.parametrize("kind", ["transformer-xl", "lstm", "gpt2"])
def test_chords_named_after_their_notes_count_more_only_while_asked(kind):
    tokenizer = hs.MelodyTokenizer("form", resolution=2, chords=True)
    model, rows = tiny_model(kind, tokenizer), tokenizer.encode_for_training(made_up_lead_sheets(1)[0])
    batch = MelodyCollator(tokenizer.pad_token_id)([{"input_ids": ids.tolist()} for ids in rows])
    ids = torch.tensor(rows[2])
    nats = F.cross_entropy(model(ids[None]).logits[0, :-1], ids[1:], reduction="none")
    are_triads = torch.tensor([token.startswith("chord_") for token in tokenizer.convert_ids_to_tokens(ids[1:])])
    extra = (HARMONIZING_WEIGHT - 1) * nats[are_triads].sum() / sum(len(row) - 1 for row in rows)

    with weighing_chords(model, tokenizer):
        weighed = model(**batch).loss
    assert extra > 1
    torch.testing.assert_close(weighed, model(**batch).loss + extra)
