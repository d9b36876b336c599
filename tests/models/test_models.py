import json
from pathlib import Path

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

import hf_symbolic as hs

REFERENCE = Path(__file__).parents[1] / "reference" / "transformer_xl.safetensors"
VOCABULARY = 23


def transformer_xl(**settings):
    small = {"embedding_size": 8, "hidden_size": 24, "intermediate_size": 40, "num_attention_heads": 3}
    small |= {"num_hidden_layers": 2, "segment_length": 8, "memory_length": 8, "initializer_range": 0.3, "dropout": 0.0}
    return hs.TransformerXLForCausalLM(hs.TransformerXLConfig(vocab_size=VOCABULARY, **small | settings))


def lstm(**settings):
    return hs.LSTMForCausalLM(hs.LSTMConfig(vocab_size=VOCABULARY, **{"dropout": 0.0} | settings))


BUILDERS = {
    "xl": transformer_xl,
    "xl-long-memory": lambda: transformer_xl(segment_length=4, memory_length=10),
    "xl-short-memory": lambda: transformer_xl(memory_length=3),
    "xl-no-memory": lambda: transformer_xl(memory_length=0),
    "xl-one-segment": lambda: transformer_xl(segment_length=128),
    "xl-pre-norm": lambda: transformer_xl(pre_norm=True),
    "lstm": lstm,
    "lstm-deep": lambda: lstm(num_hidden_layers=2, embedding_size=6),
}


@pytest.fixture(params=BUILDERS)
def model(request):
    torch.manual_seed(0)
    model = BUILDERS[request.param]().eval()
    with torch.no_grad():  # so that a weight which loading resets to a constant shows
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model


def random_ids(*shape):
    return torch.randint(VOCABULARY, shape, generator=torch.Generator().manual_seed(1))


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=0)


def in_our_names(tensors, kind):
    theirs = {name.removeprefix(f"{kind}.").removeprefix("transformer."): value for name, value in tensors.items()}
    ours = {
        "embedding.weight": theirs["word_emb.emb_layers.0.weight"],
        "input_projection.weight": theirs["word_emb.emb_projs.0"],
        "output_projection.weight": theirs["crit.out_projs.0"].T,
        "lm_head.bias": theirs["crit.out_layers.0.bias"],
    }
    renamed = {"position_key.weight": "dec_attn.r_net.weight", "attention_output.weight": "dec_attn.o_net.weight"}
    renamed |= {"content_bias": "dec_attn.r_w_bias", "position_bias": "dec_attn.r_r_bias"}
    modules = {"attention_norm": "dec_attn.layer_norm", "output_norm": "pos_ff.layer_norm"}
    modules |= {"expand": "pos_ff.CoreNet.0", "contract": "pos_ff.CoreNet.3"}
    renamed |= {f"{new}.{part}": f"{old}.{part}" for new, old in modules.items() for part in ("weight", "bias")}
    for layer in ("layers.0.", "layers.1."):
        ours |= {layer + new: theirs[layer + old] for new, old in renamed.items()}
        query, key_value = theirs[layer + "dec_attn.qkv_net.weight"].split([24, 48])
        ours |= {layer + "query.weight": query, layer + "key_value.weight": key_value}
    return {name if name.startswith("lm_head") else f"model.{name}": weights for name, weights in ours.items()}


def test_transformer_xl_matches_the_reference_implementation():
    reference = load_file(REFERENCE)
    with safe_open(REFERENCE, "pt") as file:
        assert json.loads(file.metadata()["config"])["mem_len"] == 8
    weights, gradients = ({n: t for n, t in reference.items() if n.startswith(kind)} for kind in ("weights", "grads"))
    weights, gradients = in_our_names(weights, "weights"), in_our_names(gradients, "grads")
    model = transformer_xl()
    model.load_state_dict(weights | {"lm_head.weight": weights["model.embedding.weight"]})

    output = model(reference["input_ids"], labels=reference["input_ids"])
    output.loss.backward()

    assert_close(output.logits.log_softmax(-1), reference["log_probs"])
    assert_close(output.loss, reference["loss"].squeeze())
    assert_close({name: parameter.grad for name, parameter in model.named_parameters()}, gradients)


def test_default_transformer_xl_has_the_papers_size():
    model = hs.TransformerXLForCausalLM(hs.TransformerXLConfig())
    assert round(model.num_parameters() / 1e6, 2) == 3.97


def test_large_batches_match_single_short_rows():
    """Large inputs take the convolution, and small ones do not."""
    torch.manual_seed(0)
    model = hs.TransformerXLForCausalLM(hs.TransformerXLConfig(num_hidden_layers=1)).eval()
    ids = random_ids(10, 260)
    assert_close(model(ids).logits[9], model.double()(ids[9:]).logits[0].float())


@pytest.mark.parametrize("left_padding", [0, 3])
def test_lstm_matches_torch_on_one_hot_input(left_padding):
    torch.manual_seed(0)
    model, ids = lstm(), random_ids(3, 12)
    (layer,) = model.model.layers

    def in_torch_order(weight):
        enter, keep, show, candidate = weight.chunk(4)
        return torch.cat([enter, keep, candidate, show])

    weights = {
        "weight_ih_l0": model.model.embedding.weight.T,
        "weight_hh_l0": layer.recurrent.weight,
        "bias_ih_l0": layer.bias,
    }
    weights = {name: in_torch_order(weight) for name, weight in weights.items()} | {"bias_hh_l0": torch.zeros(128)}
    one_hot = torch.nn.functional.one_hot(ids, VOCABULARY).float()
    hidden, _ = torch.func.functional_call(torch.nn.LSTM(VOCABULARY, 32, batch_first=True), weights, one_hot)
    expected = model.lm_head(hidden)
    padded, mask = (torch.nn.functional.pad(part, (left_padding, 0)) for part in (ids, torch.ones_like(ids)))
    actual = model(padded, mask).logits[:, left_padding:]

    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(logits.square().sum(), model.parameters()) for logits in (actual, expected)))


@pytest.mark.parametrize("prefill", [1, 5, 8, 16, 19])
def test_decoding_step_by_step_matches_scoring_whole(model, prefill):
    ids = random_ids(2, 70)
    output = model(ids[:, :prefill], use_cache=True)
    logits = [output.logits]
    for chunk in [*ids[:, prefill:60].split(1, dim=1), ids[:, 60:]]:
        output = model(chunk, cache=output.cache, use_cache=True)
        logits.append(output.logits)
    assert output.cache.get_seq_length() == 70
    assert_close(torch.cat(logits, dim=1), model(ids).logits)


@pytest.mark.parametrize("prefill", [4, 24, 40])
def test_padding_changes_nothing(model, prefill):
    ids = random_ids(5, 40)
    mask = torch.ones_like(ids)
    mask[0, :3] = mask[1, :16] = mask[2, 21:] = mask[3, 10:13] = 0
    output = model(ids[:, :prefill], mask[:, :prefill], use_cache=True)
    logits = output.logits
    if prefill < 40:
        logits = torch.cat([logits, model(ids[:, prefill:], mask, cache=output.cache).logits], dim=1)
    for row, real in enumerate(mask.bool()):
        assert_close(logits[row, real], model(ids[row, real][None]).logits[0])


def test_ended_rows_cost_nothing():
    model, tokens = transformer_xl(), []
    model.model.layers[0].register_forward_pre_hook(lambda _, arguments: tokens.append(arguments[0].shape[:2].numel()))
    model(random_ids(3, 64), torch.arange(64) < torch.tensor([[8], [64], [16]]))
    assert sum(tokens) == 8 + 64 + 16


def test_save_and_load_keep_logits_settings_and_ties(model, tmp_path):
    model.save_pretrained(tmp_path)
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path)
    ids = random_ids(2, 30)
    assert type(loaded) is type(model)
    assert_close(loaded(ids).logits, model(ids).logits)
    assert (loaded.lm_head.weight is loaded.model.embedding.weight) == isinstance(model, hs.TransformerXLForCausalLM)


@pytest.mark.parametrize("search", [{}, {"num_beams": 3, "num_return_sequences": 2}])
def test_generate_gives_the_same_with_and_without_the_cache(model, search):
    ids, mask = random_ids(2, 6), torch.tensor([[0, 0, 1, 1, 1, 1], [1] * 6])
    settings = {"attention_mask": mask, "max_new_tokens": 25, "do_sample": False, "pad_token_id": 0, **search}
    uncached = model.generate(ids, use_cache=False, **settings)
    widths = []
    model.lm_head.register_forward_pre_hook(lambda _, arguments: widths.append(arguments[0].shape[1]))
    assert torch.equal(model.generate(ids, **settings), uncached)
    assert widths == [6] + [1] * 24


def test_generate_goes_on_from_an_earlier_cache(model):
    settings = {"do_sample": False, "return_dict_in_generate": True}
    earlier = model.generate(random_ids(1, 4), max_new_tokens=5, **settings)
    later = model.generate(earlier.sequences, cache=earlier.cache, max_new_tokens=5, **settings)
    assert torch.equal(later.sequences, model.generate(random_ids(1, 4), max_new_tokens=10, **settings).sequences)


def test_state_under_another_name_is_an_error(model):
    with pytest.raises(TypeError, match="as `cache`"):
        model(random_ids(1, 1), past_key_values=model(random_ids(1, 4)).cache)


def test_a_replica_without_parameters_runs(model):
    """`nn.DataParallel` makes such replicas, with their weights as plain attributes."""
    replicas = {module: module._replicate_for_data_parallel() for module in model.modules()}
    for module, replica in replicas.items():
        replica._modules = {name: replicas[child] for name, child in module._modules.items()}
        for name, weights in module._parameters.items():
            setattr(replica, name, None if weights is None else weights + 0)
    assert not list(replicas[model].parameters())
    assert_close(replicas[model](random_ids(2, 20)).logits, model(random_ids(2, 20)).logits)


def test_sampling_returns_several_sequences(model):
    sequences = model.generate(random_ids(1, 2), do_sample=True, num_return_sequences=4, max_new_tokens=20)
    assert sequences.shape == (4, 22)
    assert len(sequences.unique(dim=0)) > 1


@pytest.mark.parametrize("build", [transformer_xl, lstm])
def test_accumulation_gives_the_mean_loss_over_shifted_labels(build, tmp_path):
    model, ids = build(), random_ids(4, 5)
    expected = model(ids, labels=ids).loss.item()
    arguments = TrainingArguments(
        tmp_path, per_device_train_batch_size=2, gradient_accumulation_steps=2, max_steps=1, use_cpu=True
    )
    result = Trainer(model, arguments, train_dataset=[{"input_ids": row, "labels": row} for row in ids]).train()
    assert result.training_loss == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("build", [transformer_xl, lstm])
def test_mixed_precision_stays_near_full_precision(build):
    torch.manual_seed(0)
    model, ids = build(), random_ids(2, 20)
    with torch.autocast("cpu", torch.bfloat16):
        loss = model(ids, labels=ids).loss
        assert model.eval().generate(ids, max_new_tokens=3).shape == (2, 23)
    loss.backward()
    assert loss.item() == pytest.approx(model(ids, labels=ids).loss.item(), rel=0.02)


def test_dropout_has_its_rate_and_the_right_gradient():
    from hf_symbolic.models.transformer_xl import _Dropout

    dropped = _Dropout(0.1)(torch.ones(999, 1001))
    assert (dropped == 0).float().mean().item() == pytest.approx(0.1, abs=0.002)
    assert dropped.mean().item() == pytest.approx(1, abs=0.002)

    model, ids = transformer_xl(dropout=0.3, memory_length=0).double(), random_ids(2, 8)

    def logits(bias):
        torch.manual_seed(0)
        return torch.func.functional_call(model, {"model.layers.0.expand.bias": bias}, ids).logits.sum()

    assert torch.autograd.gradcheck(logits, torch.randn(40, dtype=torch.double, requires_grad=True))
