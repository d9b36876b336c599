import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import torch
from helpers import ROOT, run_python, tiny_model

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.models.loading import save_checkpoint
from hf_symbolic.models.opening import ExportedModel, load_for_commands

TUNE = "X:1\nM:3/4\nL:1/4\nK:G\nD|G2B|d2B|c2A|G3|]\n"
WEB = ROOT / "tests" / "web"


def exported(run, out):
    assert main(["export", str(run), "--out", str(out)]) == 0
    return out


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return exported("base", tmp_path_factory.mktemp("export") / "base")


def saved(kind, folder, **config):
    tokenizer = hs.MelodyTokenizer("remi")
    model = tiny_model(kind, tokenizer)
    model.config.update(config)
    save_checkpoint(model, tokenizer, folder)
    return folder


def test_an_exported_folder_and_the_commands_need_no_torch_and_give_the_same_music(base, run, tmp_path):
    (tmp_path / "my.abc").write_text(TUNE)
    code = f"""
import sys
import hf_symbolic as hs
from hf_symbolic.cli import main
both = hs.load_checkpoint({str(base)!r})
tunes = hs.sample(*both, 2, seed=0, key="A minor") + hs.rewrite(*both, "my.abc", [2], seed=0)
hs.write(tunes + hs.vary(*both, "my.abc", seed=0) + hs.harmonize(*both, "my.abc"), "made.abc")
for line in ("sample --out a.abc", "sample {run} --out b.abc", "harmonize my.abc", "surprisal my.abc --out c.csv"):
    assert main(line.split()) == 0
print(hs.bits_per_note(*both, "my.abc"))
assert not {{"torch", "transformers"}} & sys.modules.keys()
"""
    bits = float(run_python("-c", code, cwd=tmp_path).stdout.split()[-1])
    both = hs.load_checkpoint("base", "cpu")
    both[0].register_forward_hook(lambda *_: None)  # which keeps it in torch
    tunes = hs.sample(*both, 2, seed=0, key="A minor") + hs.rewrite(*both, TUNE, [2], seed=0)
    tunes += hs.vary(*both, TUNE, seed=0) + hs.harmonize(*both, TUNE)
    assert (tmp_path / "made.abc").read_text() == hs.dumps(tunes, "abc")
    assert bits == pytest.approx(hs.bits_per_note(*both, TUNE), abs=1e-4)


@pytest.mark.parametrize("kind", ["lstm", "llama"])
def test_other_models_are_exported_and_sample_past_their_context(kind, tmp_path):
    run = saved(kind, tmp_path / "run")
    asked = {"seed": 0, "bars": 500, "excerpt": True, "max_tokens": 300}
    ours = hs.sample(*hs.load_checkpoint(exported(run, tmp_path / "out")), **asked)
    assert ours == hs.sample(*hs.load_checkpoint(run, "cpu"), **asked)


def test_what_cannot_be_exported_is_refused_and_leaves_nothing(tmp_path, capsys):
    assert main(["export", str(saved("mistral", tmp_path / "run", sliding_window=8)), "--out", f"{tmp_path}/out"]) == 2
    assert "sliding window" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_an_exported_folder_cannot_be_trained_and_says_when_it_is_damaged(base, tunes, tmp_path, capsys):
    assert main(["train", str(tunes), "--model", str(base), "--out", f"{tmp_path}/run"]) == 2
    assert "is exported" in capsys.readouterr().err
    copy = shutil.copytree(base, tmp_path / "copy")
    (copy / "decoder.onnx").write_bytes(b"half a file")
    with pytest.raises(hs.UserError, match="cannot load"):
        hs.load_checkpoint(copy)


def test_a_run_without_its_weights_is_not_taken_for_an_export(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "copy", ignore=shutil.ignore_patterns("*.safetensors"))
    with pytest.raises(hs.UserError, match=r"it has no model\.safetensors"):
        hs.load_checkpoint(copy)


def test_a_runs_graph_takes_new_weights_and_is_passed_over_once_it_does_not_suit(run, tmp_path):
    copy, ids = shutil.copytree(run, tmp_path / "run"), np.arange(90)[None]
    model = hs.load_checkpoint(copy, "cpu")[0]
    model.lm_head.bias.data += torch.randn_like(model.lm_head.bias)
    model.save_pretrained(copy)
    opened = load_for_commands(str(copy))[0]
    np.testing.assert_allclose(opened.graph.logits_of(ids), model(torch.tensor(ids)).logits.detach(), atol=1e-4)
    model.config.memory_length = 3
    model.save_pretrained(copy)
    assert not isinstance(load_for_commands(str(copy))[0], ExportedModel)


@pytest.mark.skipif(not (WEB / "node_modules").is_dir(), reason="needs Node, and `npm install` in tests/web")
@pytest.mark.parametrize("kind", ["base", "lstm"])
def test_the_pages_example_runs_in_onnxruntime_web(kind, base, tmp_path):
    run = "base" if kind == "base" else saved(kind, tmp_path / "run")
    folder = base if kind == "base" else exported(run, tmp_path / "out")
    ids = np.random.default_rng(0).integers(100, size=530)  # more than the ring has slots
    example = re.search(r"```js\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    program = f"""
import {{ createRequire }} from "node:module";
const ort = createRequire({json.dumps(str(WEB / "package.json"))})("onnxruntime-web");
ort.env.wasm.numThreads = 1;
{example}
let logits;
for (const token of {ids.tolist()}) logits = await logitsAfter(token);
console.log(JSON.stringify([...logits]));
"""
    (tmp_path / "example.mjs").write_text(program)
    done = subprocess.run(["node", tmp_path / "example.mjs"], cwd=folder, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr[-2000:]
    expected = hs.load_checkpoint(run, "cpu")[0](torch.tensor(ids[None])).logits[0, -1].detach()
    np.testing.assert_allclose(json.loads(done.stdout), expected, atol=1e-4)
