import pytest
import torch
from helpers import TINY_XL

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
