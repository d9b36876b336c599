"""Round trips through the real clients. They read their settings on import, so each runs in a new process."""

import json
import re
import shutil
import socket

import pytest
from fake_hub import TOKEN, empty_hub
from helpers import ROOT, made_up_tunes, run_python, tiny_recipe
from huggingface_hub import DatasetCard, ModelCard

import hf_symbolic as hs

PRELUDE = """
import datasets
datasets.config.USE_PARQUET_EXPORT = False
import hf_symbolic as hs
from hf_symbolic.cli import main
"""
WITHOUT_US = "import sys\nsys.modules['hf_symbolic'] = None\n"


@pytest.fixture
def hub(tmp_path):
    with empty_hub(tmp_path / "home") as hub:
        hub.python = lambda code, prelude=PRELUDE: run_python("-c", prelude + code, cwd=tmp_path, env=hub.env)
        yield hub


def test_a_model_makes_the_round_trip_with_and_without_this_package(hub, run, tunes, tmp_path):
    tuned = tmp_path / "tuned"
    hs.train(tunes, tuned, tiny_recipe(model=str(run), training={"hub_token": "hf_secret", "run_name": str(tmp_path)}))
    sampling = "sample me/tunes --out new --bars 8 --meter 4/4 --seed 0"
    hub.python(f"assert main(['push', '{tuned}', 'tunes']) == main({sampling.split()}) == 0")
    model, tokenizer = hs.load_checkpoint(tuned)
    assert hs.read(tmp_path / "new") == hs.sample(model, tokenizer, 8, bars=8, meter="4/4", seed=0)

    files = hub.repos["model", "me/tunes"]
    assert hub.private["model", "me/tunes"]
    names = "README.md config.json generation_config.json model.safetensors tokenizer.json tokenizer_config.json"
    names += " training.png transformer_xl.py"
    assert sorted(files) == names.split()
    for secret in (str(tmp_path.parent), "hf_secret", TOKEN):
        assert not [name for name, data in files.items() if secret.encode() in data]
    card = ModelCard(files["README.md"].decode())
    bits = json.loads((tuned / "results.json").read_text())["bits_per_note"]
    assert (card.data.license, card.data.datasets, card.data.base_model) == ("unknown", ["tunes"], "run")
    assert card.data.eval_results[0].metric_value == pytest.approx(bits, abs=1e-4)
    hub.python(re.search(r"```python\n(.*?)```", card.text, re.DOTALL)[1], "")
    assert (tmp_path / "melody.mid").exists()

    code = """
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer
prompt = AutoTokenizer.from_pretrained("me/tunes", trust_remote_code=False)("beats_4 unit_4", return_tensors="pt")
model = AutoModelForCausalLM.from_pretrained("me/tunes", trust_remote_code=True)
classifier = AutoModelForSequenceClassification.from_pretrained("me/tunes", trust_remote_code=True, num_labels=3)
assert classifier(**prompt).logits.shape == (1, 3)
assert classifier.model.embedding.weight.equal(model.lm_head.weight)
print(model.generate(**prompt, do_sample=False, max_new_tokens=20).tolist())
"""
    ours = model.generate(**tokenizer("beats_4 unit_4", return_tensors="pt"), do_sample=False, max_new_tokens=20)
    assert json.loads(hub.python(code, WITHOUT_US).stdout) == ours.tolist()


def test_stock_pushes_and_pushing_from_training(hub, run, tunes):
    hub.python(f"""
from transformers import AutoModelForCausalLM, AutoTokenizer
tokenizer = hs.MelodyTokenizer("event1")
model = hs.LSTMForCausalLM(hs.LSTMConfig(vocab_size=len(tokenizer))).eval()
model.push_to_hub("me/lstm"), tokenizer.push_to_hub("me/lstm")
loaded = AutoModelForCausalLM.from_pretrained("me/lstm"), AutoTokenizer.from_pretrained("me/lstm")
assert hs.sample(*loaded, 3, seed=0, max_tokens=50) == hs.sample(model, tokenizer, 3, seed=0, max_tokens=50)
assert loaded[0].generation_config.top_k == 0
assert main(["train", "{tunes}", "--out", "pushed", "--recipe", "{run}/recipe.yaml", "--push_to_hub"]) == 0
assert hs.pipeline("me/pushed")(seed=0) == hs.pipeline("pushed")(seed=0)
""")
    assert "lstm.py" in hub.repos["model", "me/lstm"]
    assert hub.private == {("model", "me/lstm"): False, ("model", "me/pushed"): True}
    assert "training_args.bin" not in hub.repos["model", "me/pushed"]
    assert b"bits a note" in hub.repos["model", "me/pushed"]["README.md"]


def test_no_setting_uploads_a_token_or_a_path_and_a_failed_push_is_made_on_resuming(hub, run, tunes, tmp_path):
    shutil.copytree(tunes, tmp_path / "My Tunes")
    hub.python(f"""
from hf_symbolic.workflows import publish as hub
train = ["train", "My Tunes", "--recipe", "{run}/recipe.yaml", "--push_to_hub", "--hub_token", "{TOKEN}", "--out"]
for strategy in ("every_save", "checkpoint", "all_checkpoints"):
    assert main([*train, "{tmp_path}/" + strategy, "--hub_strategy", strategy]) == 0

def refuse(*_):
    raise hs.UserError("the Hub is away")

upload, hub.Destination.upload = hub.Destination.upload, refuse
assert main([*train, "late"]) == 2
hub.Destination.upload = upload
assert main(["train", "My Tunes", "--out", "late", "--resume"]) == 0
""")
    assert "last-checkpoint/optimizer.pt" in hub.repos["model", "me/checkpoint"]
    assert "checkpoint-4/trainer_state.json" in hub.repos["model", "me/all_checkpoints"]
    assert (
        ModelCard(hub.repos["model", "me/late"]["README.md"].decode()).data.eval_results[0].dataset_type == "My-Tunes"
    )
    sent = [data for files in hub.repos.values() for data in files.values()]
    assert not [data for data in sent if TOKEN.encode() in data or str(tmp_path).encode() in data]
    assert not [file for file in tmp_path.glob("*/checkpoint-*/*") if TOKEN.encode() in file.read_bytes()]


def test_base_is_pushed_and_so_is_what_two_processes_make_of_it(hub, tmp_path):
    hs.write(made_up_tunes(10), tmp_path / "reels.abc")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["-m", "accelerate.commands.launch", "--config_file", ROOT / "scripts/accelerate/two_cpu_processes.yaml"]
    script = [ROOT / "scripts/train.py", "reels.abc", "--model", "base", "--out", "reels - v2", "--use_cpu"]
    flags = "--max_steps 2 --samples 2 --max-tokens 40 --no-cross-validate --gradient_checkpointing true --push_to_hub"
    env = hub.env | {"GLOO_SOCKET_IFNAME": "lo"}
    run_python(*launch, "--main_process_port", port, *script, *flags.split(), cwd=tmp_path, env=env)
    assert json.loads((tmp_path / "reels - v2/run.json").read_text())["processes"] == 2

    hub.python("""
assert main(["push", "base", "me/base"]) == 0
names = "base", "me/base", "reels - v2", "me/reels-v2"
base, pushed_base, run, pushed_run = (hs.load_checkpoint(name)[0].lm_head.bias[:100] for name in names)
assert pushed_base.equal(base) and pushed_run.equal(run) and not run.equal(base)
""")
    assert ModelCard(hub.repos["model", "me/reels-v2"]["README.md"].decode()).data.base_model == "base"
    assert hub.repos["model", "me/base"].keys() >= {"README.md", "transformer_xl.py", "fingerprints.npz"}


def test_corpora_make_the_round_trip(hub, tunes):
    hub.python(f"""
from hf_symbolic.formats.abc.writer import to_abc
assert main(["prepare", "{tunes}", "--out", "ready"]) == main(["push", "ready", "me/tunes", "--public"]) == 0
local = hs.load_corpus("ready")
for streaming in (False, True):
    remote = hs.load_corpus("me/tunes", streaming=streaming)
    assert all(hs.to_melodies(remote[name]) == hs.to_melodies(local[name]) for name in local)

texts = [to_abc(tune) for tune in hs.read("{tunes}")]
datasets.Dataset.from_dict({{"name": ["a"] * 80, "notation": texts}}).push_to_hub("me/abc")
assert hs.to_melodies(hs.load_corpus("me/abc")["test"]) == hs.to_melodies(local["test"])
assert main(["inspect", "me/missing"]) == 2
""")
    assert not hub.private["dataset", "me/tunes"]
    card = DatasetCard(hub.repos["dataset", "me/tunes"]["README.md"].decode())
    assert "64 train, 8 validation, 8 test" in card.text
    assert (card.data.license, card.data.pretty_name) == ("unknown", "tunes")
    assert all(f"`{feature['name']}`" in card.text for feature in card.data["dataset_info"]["features"])


def test_published_metrics_need_nothing_of_ours(hub, tunes, tmp_path):
    pushes = [["push", "oa", "me/my-oa"], ["push", "sld", "me/sld"], ["push", "melody_scores", "me/scores"]]
    hub.python(f"""
import evaluate
assert not any(map(main, {pushes}))
sets = {{"predictions": hs.read("{tunes}")[:9], "references": hs.read("{tunes}")[9:18]}}
assert evaluate.load("me/scores").compute(**sets, intervals=False) == hs.compare(*sets.values(), intervals=False)
""")
    hs.write(made_up_tunes(9, seed=5), tmp_path / "new.abc")
    code = f"""
sys.modules.update(dict.fromkeys(["matplotlib", "verovio", "music21", "typst"]))
import evaluate
print(evaluate.load("me/my-oa").compute(predictions=[1, 2, 3], references=[1, 2, 3])["oa"])
print(evaluate.load("me/sld").compute(embeddings=[[0], [1], [3], [7]], max_interval=2)["sld"])
scores = evaluate.load("me/scores").compute(predictions=["new.abc"], references=["{tunes}"], intervals=False)
print(scores["pitch_entropy"]["oa"])
"""
    expected = 1, 1.024718, hs.compare(tmp_path / "new.abc", tunes, intervals=False)["pitch_entropy"]["oa"]
    assert list(map(float, hub.python(code, WITHOUT_US).stdout.split())) == pytest.approx(expected, abs=1e-5)


def test_a_refused_push_gets_one_sentence(hub):
    done = hub.python("assert main(['push', 'oa', 'them/oa']) == main(['push', 'oa', 'not a/good/name']) == 2")
    refused, misnamed = done.stderr.splitlines()
    assert "refused the push to them/oa (status 403): No rights in this namespace" in refused
    assert "token" not in refused
    assert misnamed.startswith("error: cannot push")
