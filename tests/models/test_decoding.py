import pytest
import torch
from helpers import TINY_XL, tiny_model

import hf_symbolic as hs
from hf_symbolic.models.inference import Decoder, evaluating


@pytest.mark.parametrize("lengths", [[3], [4, 4], [2, 9, 30]])
def test_rows_that_grow_by_several_tokens_get_the_logits_of_whole_rows(lengths):
    torch.manual_seed(0)
    model = hs.TransformerXLForCausalLM(hs.TransformerXLConfig(**TINY_XL, initializer_range=0.3))
    ids, decoder = torch.randint(100, (len(lengths), 150)), Decoder(model)
    with evaluating(model):
        expected = model(ids).logits
        for grown in (0, 1, 2, 5, 6, 40, 41, 110):
            logits = decoder.next_logits([ids[row, : length + grown].tolist() for row, length in enumerate(lengths)])
            whole = torch.stack([expected[row, length + grown - 1] for row, length in enumerate(lengths)])
            torch.testing.assert_close(logits, whole, atol=1e-4, rtol=0)


def test_a_rounded_cache_changes_no_probability_by_a_percent():
    torch.manual_seed(0)
    config = hs.TransformerXLConfig(num_hidden_layers=1, segment_length=16, memory_length=16, initializer_range=0.1)
    model, ids = hs.TransformerXLForCausalLM(config), torch.randint(100, (3, 50))
    decoder = Decoder(model, may_round=True)
    with evaluating(model):
        logits = torch.stack([decoder.next_logits(ids[:, :length].tolist()) for length in range(1, 51)], dim=1)
        torch.testing.assert_close(logits.softmax(2), model(ids).logits.softmax(2), atol=0, rtol=0.01)
    assert decoder.cache.keys.dtype == torch.float16


@pytest.mark.parametrize("kind", ["transformer-xl", "lstm", "gpt2"])
def test_rows_that_start_alike_are_read_once_and_then_go_their_own_ways(kind):
    model, read = tiny_model(kind, hs.MelodyTokenizer("remi")), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, given: read.append(len(given[0])))
    ids, decoder = torch.tensor([[1, 2, 3], [4, 5, 6], [1, 2, 7]]), Decoder(model)
    with evaluating(model):
        logits = torch.stack([decoder.next_logits(ids[:, :length].tolist()) for length in (2, 3)], dim=1)
        assert read == [2, 3]
        torch.testing.assert_close(logits, model(ids).logits[:, 1:], atol=1e-4, rtol=0)
