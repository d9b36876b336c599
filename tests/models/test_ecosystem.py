"""What PEFT, hooks, quantisation, export, the Auto classes and a GPU need from both models."""

import copy
import json
from pathlib import Path

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from torch import nn
from transformers import AutoModel, AutoModelForCausalLM

import hf_symbolic as hs
from hf_symbolic.models import lstm
from hf_symbolic.models.auto import register

SAVED = Path(__file__).parents[1] / "saved" / "1"
XL = {"embedding_size": 8, "hidden_size": 24, "intermediate_size": 40, "num_attention_heads": 3}
XL |= {"num_hidden_layers": 2, "segment_length": 8, "memory_length": 12, "initializer_range": 0.3}
SETTINGS = {
    "xl": XL,
    "xl-pre-norm": XL | {"pre_norm": True, "memory_length": 3},
    "lstm": {},
    "lstm-deep": {"num_hidden_layers": 2, "embedding_size": 6},
}
IDS = torch.randint(23, (5, 30), generator=torch.Generator().manual_seed(1))
MASK = torch.ones_like(IDS)
MASK[0, :11] = MASK[1, 17:] = MASK[2, 5:9] = MASK[3, :28] = 0
REAL = MASK.bool()
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def build(name, **changes):
    register()
    torch.manual_seed(0)
    settings = SETTINGS[name] | {"vocab_size": 23, "dropout": 0.0} | changes
    if name.startswith("xl"):
        model = hs.TransformerXLForCausalLM(hs.TransformerXLConfig(**settings))
    else:
        model = hs.LSTMForCausalLM(hs.LSTMConfig(**settings))
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.1 * torch.randn_like(parameter)
    return model.eval()


@pytest.fixture(params=SETTINGS)
def model(request):
    return build(request.param)


def assert_close(actual, expected, atol=1e-4):
    torch.testing.assert_close(actual, expected, atol=atol, rtol=0, check_device=False)


def logits_and_gradients(model, ids=IDS, mask=MASK, **options):
    ids, mask = ids.to(model.device), mask.to(model.device)
    labels = ids.masked_fill((mask == 0) | (mask.roll(1, 1) == 0), -100)
    output = model(ids, mask, labels=labels, **options)
    return output.logits[mask.bool()], torch.autograd.grad(output.loss, model.parameters())


@torch.no_grad()
def decoded(model):
    ids, mask = IDS.to(model.device), MASK.to(model.device)
    cache, logits = None, []
    for start, stop in [(0, 7), (7, 8), (8, 20), (20, 30)]:
        output = model(ids[:, start:stop], mask[:, :stop], cache=cache, use_cache=True)
        cache = output.cache
        logits.append(output.logits)
    return torch.cat(logits, dim=1)[mask.bool()]


def test_every_lora_tensor_learns_and_merging_changes_nothing(model):
    before = model(IDS, MASK).logits
    adapted = get_peft_model(
        model, LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", init_lora_weights=False)
    )
    adapted(input_ids=IDS, attention_mask=MASK, labels=IDS).loss.backward()
    tensors = [weights for weights in adapted.parameters() if weights.requires_grad]
    assert tensors
    assert all(weights.grad.abs().max() > 0 for weights in tensors)

    unmerged = adapted(input_ids=IDS, attention_mask=MASK).logits
    generated = adapted.generate(input_ids=IDS[:, :3], max_new_tokens=20, do_sample=False)
    merged = adapted.merge_and_unload()
    assert not torch.allclose(unmerged, before, atol=1e-3)
    assert_close(merged(IDS, MASK).logits, unmerged)
    assert torch.equal(generated, merged.generate(IDS[:, :3], max_new_tokens=20, do_sample=False, use_cache=False))


@pytest.mark.parametrize("name", SETTINGS)
def test_every_module_is_called_and_its_output_left_alone(name):
    model, seen = build(name, dropout=0.5), {}
    leaves = [module for module in model.modules() if not list(module.children())]
    for module in leaves:
        module.register_forward_hook(lambda module, _, output: seen.update({module: (output, output.clone())}))
    model.train()(IDS, MASK)
    assert set(seen) == set(leaves)
    assert all(torch.equal(*pair) for pair in seen.values())


@pytest.mark.filterwarnings("ignore:.*(quantiz|deprecated)")
def test_dynamic_quantisation_replaces_every_linear_layer(model):
    quantised = torch.ao.quantization.quantize_dynamic(model, {nn.Linear})
    assert not any(isinstance(module, nn.Linear) for module in quantised.modules())
    expected = model(IDS, MASK).logits[REAL]
    for logits in (quantised(IDS, MASK).logits[REAL], decoded(quantised)):
        assert (logits - expected).norm() < 0.15 * expected.norm()


def test_embeddings_stand_in_for_ids(model):
    embeds = model.get_input_embeddings()(IDS)
    assert_close(model(inputs_embeds=embeds, attention_mask=MASK).logits, model(IDS, MASK).logits)
    settings = {"max_new_tokens": 5, "do_sample": False}
    assert torch.equal(model.generate(inputs_embeds=embeds, **settings), model.generate(IDS, **settings)[:, 30:])
    with pytest.raises(ValueError, match="either input_ids or inputs_embeds"):
        model(IDS, inputs_embeds=embeds)


def test_auto_model_gives_the_hidden_states(model, tmp_path):
    model.save_pretrained(tmp_path)
    base, loading = AutoModel.from_pretrained(tmp_path, output_loading_info=True)
    states = model(IDS, MASK, output_hidden_states=True).hidden_states
    assert not any(loading.values())
    assert [state.shape[:2] for state in states] == [IDS.shape] * (model.config.num_hidden_layers + 1)
    assert_close(model.lm_head(base(IDS, MASK).last_hidden_state)[REAL], model(IDS, MASK).logits[REAL])
    assert json.loads((tmp_path / "config.json").read_text())["auto_map"]["AutoModel"].endswith(type(base).__name__)


@pytest.mark.parametrize("name", ["xl", "xl-pre-norm"])
def test_attention_weights_follow_the_segments(name):
    model = build(name)
    whole = model(IDS, MASK, output_attentions=True).attentions
    with pytest.raises(ValueError, match="use_cache=False"):
        model(IDS[:, 7:], MASK, cache=model(IDS[:, :7], MASK[:, :7]).cache, output_attentions=True)
    assert_close(whole[0].sum(-1), MASK[:, None].expand(-1, 3, -1).float())
    assert whole[0][4, 0, 18].nonzero().flatten().tolist() == list(range(16 - model.config.memory_length, 19))


@pytest.mark.parametrize(("segment", "memory"), [(8, 12), (8, 3), (8, 0), (100, 70), (256, 256)])
def test_block_attention_matches_the_definition(segment, memory):
    model = build("xl-pre-norm", segment_length=segment, memory_length=memory)
    ids, mask = IDS.repeat(3, 6), MASK.repeat_interleave(6, dim=1).repeat(3, 1)
    mask[3] = 0
    assert_close(logits_and_gradients(model, ids, mask), logits_and_gradients(model, ids, mask, output_attentions=True))


def test_a_batch_of_only_padding_runs(model):
    assert model(IDS, torch.zeros_like(IDS)).logits.isfinite().all()


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("name", ["xl", "lstm"])
def test_an_exported_program_is_right_for_other_inputs(name, masked):
    model, ids = build(name), IDS[:, :20].clone()
    traced, given = (torch.zeros_like(ids), torch.ones_like(ids)), (ids, MASK[:, :20].clone())
    if not masked:
        traced, given = traced[:1], given[:1]
    program = torch.export.export(model, traced).module()
    assert_close(program(*given).logits[REAL[:, :20]], model(*given).logits[REAL[:, :20]])


def test_a_replica_returns_only_tensors(model):
    model.model = model.model._replicate_for_data_parallel()
    output = model._replicate_for_data_parallel()(IDS, MASK)
    assert list(output) == ["logits"]


@pytest.mark.parametrize("name", ["lstm", "lstm-deep"])
def test_the_gpus_lstm_gives_the_same_on_a_cpu(name, monkeypatch):
    model = build(name)

    def results():
        return logits_and_gradients(model), logits_and_gradients(model, mask=torch.ones_like(IDS)), decoded(model)

    expected = results()
    monkeypatch.setattr(lstm, "_prefers_torch_lstm", lambda _: True)
    monkeypatch.delattr(lstm, "_Recurrence")
    assert_close(results(), expected)


@pytest.mark.parametrize("name", ["lstm", "transformer-xl"])
def test_released_weights_load_both_ways_and_save_again(name, tmp_path):
    register()
    model, loading = AutoModelForCausalLM.from_pretrained(SAVED / name, output_loading_info=True)
    assert not any(loading.values())
    model.save_pretrained(tmp_path)
    assert_close(AutoModelForCausalLM.from_pretrained(tmp_path).state_dict(), model.state_dict())
    for folder in (SAVED / name, tmp_path):
        resumed = type(model)(model.config)
        assert not resumed.load_state_dict(load_file(folder / "model.safetensors"), strict=False).unexpected_keys
        assert_close(resumed.state_dict(), model.state_dict())


@pytest.fixture
def on_gpu(model, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    return copy.deepcopy(model).cuda()


@needs_gpu
def test_a_gpu_gives_the_same_logits_gradients_and_decoding(model, on_gpu):
    for mask in (MASK, torch.ones_like(MASK)):
        assert_close(logits_and_gradients(on_gpu, mask=mask), logits_and_gradients(model, mask=mask), atol=5e-4)
    assert_close(decoded(on_gpu), decoded(model), atol=5e-4)


@needs_gpu
def test_a_gpu_trains_and_decodes_in_mixed_precision(model, on_gpu):
    expected = decoded(model)
    with torch.autocast("cuda", torch.bfloat16):
        logits, gradients = logits_and_gradients(on_gpu)
        for actual in (logits, decoded(on_gpu)):
            assert (actual.float().cpu() - expected).norm() < 0.1 * expected.norm()
    assert all(gradient.isfinite().all() for gradient in gradients)


@needs_gpu
def test_data_parallel_gathers_outputs_and_gradients(model, on_gpu):
    parallel = nn.DataParallel(on_gpu, device_ids=[0, torch.cuda.device_count() - 1])
    actual, expected = parallel(IDS.cuda(), MASK.cuda()).logits[REAL], model(IDS, MASK).logits[REAL]
    assert_close(actual, expected, atol=5e-4)
    gradients = torch.autograd.grad(actual.square().mean(), on_gpu.parameters())
    assert_close(gradients, torch.autograd.grad(expected.square().mean(), model.parameters()), atol=5e-4)
