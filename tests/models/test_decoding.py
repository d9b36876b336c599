"""The two back ends, against whole rows in torch."""

import numpy as np
import pytest
import torch
from helpers import TINY_XL, tiny_model
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

import hf_symbolic as hs
from hf_symbolic.assets import READY_MODELS
from hf_symbolic.generation.decoding.sampler import truncated
from hf_symbolic.generation.request.settings import Sampling
from hf_symbolic.models.backend import Decoder, softmax
from hf_symbolic.models.choosing import backend_for
from hf_symbolic.models.exporting import export_step
from hf_symbolic.models.graph import Graph
from hf_symbolic.models.inference import TorchBackend, evaluating
from hf_symbolic.models.opening import ExportedModel

REMI = hs.MelodyTokenizer("remi")
XL = TINY_XL | {"num_hidden_layers": 2, "initializer_range": 0.3}
MODELS = {
    "xl": lambda: hs.TransformerXLForCausalLM(hs.TransformerXLConfig(**XL)),
    "xl-odd": lambda: hs.TransformerXLForCausalLM(
        hs.TransformerXLConfig(**XL | {"segment_length": 7, "memory_length": 10, "pre_norm": True})
    ),
    "lstm": lambda: hs.LSTMForCausalLM(hs.LSTMConfig(num_hidden_layers=2)),
    "llama": lambda: tiny_model("llama", REMI),
    "gpt2": lambda: tiny_model("gpt2", REMI),
}


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    torch.manual_seed(0)
    model = MODELS[request.param]().eval()
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.1 * torch.randn_like(weights)
    return model


@pytest.fixture(scope="module", params=["torch", "graph"])
def backend(request, model):
    return TorchBackend(model) if request.param == "torch" else Graph(export_step(model, with_weights=True), {})


def whole_logits(model, ids):
    with evaluating(model):
        return model(torch.tensor(ids)).logits.numpy()


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("lengths", [[3], [4, 4], [2, 9, 70]])
def test_rows_that_grow_across_segment_ends_get_the_logits_of_whole_rows(model, backend, lengths):
    lengths = lengths if backend.takes_ragged_rows else [lengths[0]] * len(lengths)
    ids, decoder = np.random.default_rng(0).integers(100, size=(len(lengths), 250)), Decoder(backend, None)
    expected = whole_logits(model, ids)
    for grown in (0, 1, 2, 5, 6, *range(25, 70), 110, 111, 180):
        with evaluating(model):
            logits = decoder.next_logits([ids[row, : length + grown].tolist() for row, length in enumerate(lengths)])
        assert_close(logits, [expected[row, length + grown - 1] for row, length in enumerate(lengths)])


def test_rows_that_start_alike_go_their_own_ways_and_can_be_dropped(model, backend):
    ids, decoder = np.array([[1, 2, 3, 4], [4, 5, 6, 7], [1, 2, 7, 8]]), Decoder(backend, None)
    expected = whole_logits(model, ids)
    with evaluating(model):
        for length in (2, 3):
            assert_close(decoder.next_logits(ids[:, :length].tolist()), expected[:, length - 1])
        decoder.keep([2, 0])
        assert_close(decoder.next_logits(ids[[2, 0]].tolist()), expected[[2, 0], 3])


@pytest.mark.parametrize("length", [9, 75, 90, 200])
def test_a_row_that_goes_back_forgets_its_last_tokens_or_says_that_it_cannot(model, backend, length):
    rng = np.random.default_rng(0)
    first, other, more = rng.integers(100, size=(3, length)).tolist()
    decoder, slots = Decoder(backend, None), isinstance(backend, Graph) and backend.facts["most_slots"]
    with evaluating(model):
        decoder.next_logits([other, first])
    assert decoder.go_back(1, 5) == (length <= slots)
    if length <= slots:
        rows = [other + more[:3], first[:5] + more[:3]]
        assert_close(decoder.next_logits(rows), [whole_logits(model, [row])[0, -1] for row in rows])


def test_a_row_goes_back_a_little_after_its_ring_has_come_round():
    model, (ids, other) = MODELS["xl"]().eval(), np.random.default_rng(0).integers(100, size=(2, 320)).tolist()
    decoder = Decoder(backend_for(model), None)
    decoder.next_logits([ids])
    assert decoder.go_back(0, 290) and decoder.go_back(0, 256)
    row = ids[:256] + other[:40]
    assert_close(decoder.next_logits([row]), whole_logits(model, [row])[:, -1])
    assert not decoder.go_back(0, 255)


def test_whole_rows_of_many_lengths_that_share_their_starts(model, backend):
    ids = np.random.default_rng(0).integers(100, size=(5, 200))
    ids[1, :70], ids[3] = ids[0, :70], ids[2]
    rows = [row[:length] for row, length in zip(ids, (150, 200, 33, 64, 1), strict=True)]
    with evaluating(model):
        found = backend.logits_of(rows)
    for row, logits, expected in zip(rows, found, whole_logits(model, ids), strict=True):
        assert_close(logits, expected[: len(row)])


@pytest.mark.parametrize("name", READY_MODELS)
def test_a_ready_models_graph_is_that_of_todays_code(name):
    ids, model = np.random.default_rng(0).integers(500, size=(1, 700)), hs.load_checkpoint(name, "cpu")[0]
    assert_close(ExportedModel(READY_MODELS[name]).graph.logits_of(ids), whole_logits(model, ids))
    assert ExportedModel(READY_MODELS[name]).graph.facts["modules"] == repr(model)


def halve_through_data(model):
    model.lm_head.weight.data.mul_(0.5)


def take_a_step(model):
    model(torch.tensor([[1, 2, 3]]), labels=torch.tensor([[1, 2, 3]])).loss.backward()
    torch.optim.SGD(model.parameters(), 1).step()


CHANGES = {
    "through data": (halve_through_data, Graph),
    "a step": (take_a_step, Graph),
    "more tokens": (lambda model: model.resize_token_embeddings(140, mean_resizing=False), Graph),
    "less memory": (lambda model: setattr(model.config, "memory_length", 3), Graph),
    "a layer fewer": (lambda model: model.model.layers.pop(1), Graph),
    "a hook": (lambda model: model.lm_head.register_forward_hook(lambda _, __, logits: -logits), TorchBackend),
    "a new part": (lambda model: setattr(model.model, "final_norm", torch.nn.Tanh()), TorchBackend),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_model_that_changes_in_memory_is_never_run_as_it_was(name):
    (change, kind), ids = CHANGES[name], np.random.default_rng(0).integers(100, size=(1, 80))
    model = MODELS["xl"]().eval()
    before = backend_for(model)
    assert isinstance(before, Graph) and backend_for(model) is before
    change(model)
    assert isinstance(backend_for(model), kind)
    with evaluating(model):
        assert_close(backend_for(model).logits_of(ids), whole_logits(model, ids))


@pytest.mark.parametrize("top_k, top_p, min_p", [(5, 1, 0), (0, 0.8, 0), (0, 1, 0.1), (20, 0.5, 0.3), (99, 1e-9, 0)])
def test_truncation_is_that_of_transformers(top_k, top_p, min_p):
    scores = expected = torch.randn(30, 50, generator=torch.Generator().manual_seed(0)) * 2
    for warper in (TopKLogitsWarper(top_k or 50), TopPLogitsWarper(top_p), MinPLogitsWarper(min_p)):
        expected = warper(None, expected)
    weights = np.exp((scores - scores.amax(1, keepdim=True)).numpy())
    weights = truncated(weights, Sampling(top_k=top_k, top_p=top_p, min_p=min_p))
    np.testing.assert_allclose(weights / weights.sum(1, keepdims=True), softmax(expected.numpy()), atol=1e-6)
