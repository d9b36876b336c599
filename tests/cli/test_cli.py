import csv
import json
import shlex

import pytest
from helpers import made_up_tunes, run_python

import hf_symbolic as hs
from hf_symbolic.cli import main
from hf_symbolic.encodings import ENCODINGS
from hf_symbolic.formats import write_numbered

QUICK = "--num_train_epochs 1 --samples 8 --max-tokens 60 --resolution 4 --disable_tqdm --no-auto-bf16"


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(line, status=0):
        assert main(shlex.split(line)) == status, capsys.readouterr().err
        return capsys.readouterr()

    return call


@pytest.mark.parametrize("model", ["transformer-xl", "lstm", "gpt2"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_trains_and_samples_with_every_model(cli, tunes, tmp_path, monkeypatch, encoding, model):
    if encoding != "abc":  # drawing the page is most of the time, so it is done once for each model
        monkeypatch.setattr("hf_symbolic.workflows.train.write_run_page", lambda *given: given[-1].touch())
    printed = cli(f"train {tunes} --out run --encoding {encoding} --model {model} {QUICK}").out
    oa = json.loads((tmp_path / "run/results.json").read_text())["measures"]["pitch_class_entropy"]["oa"]
    assert f"OA of pitch-class entropy is {oa:.2f}" in printed
    assert printed.strip().endswith("report.html")
    cli("sample run --out new -n 3 --bars 8 --meter 3/4 --seed 0")
    expected = hs.sample(*hs.load_checkpoint("run"), 3, bars=8, meter="3/4", seed=0)
    assert hs.read("new") == [tune for tune in expected if len(tune)]


@pytest.mark.parametrize(("suffix", "start"), [("abc", b"X:"), ("wav", b"RIFF"), ("png", b"\x89PNG")])
def test_sample_continues_a_file_in_any_format(cli, run, tunes, tmp_path, suffix, start):
    printed = cli(
        f"sample {run} --out new -n 2 --prompt {tunes}/000.mid --prompt-bars 1 --bars 3 --format {suffix} --no-mask"
    ).out
    assert "of the tokens were invalid" in printed
    assert start in (tmp_path / f"new/001.{suffix}").read_bytes()[:20]


def test_sample_takes_requests_and_writes_a_tunebook(cli, run, tmp_path):
    line = f"sample {run} -n 3 --key Am --meter 3/4 --form AABB --part-bars 2 --in-scale --lowest 57 --out waltzes.abc"
    cli(line)
    tunes = hs.read("waltzes.abc")
    assert [(str(tune.key), tune.pitches[-1] % 12) for tune in tunes] == [("A minor", 9)] * 3
    assert len({tune.title for tune in tunes}) == 3
    assert "never overwritten" in cli(line, status=2).err
    assert "can hold one melody" in cli(f"sample {run} -n 2 --out tunes.svg", status=2).err


def test_rewrite_and_vary_give_what_python_gives(cli, run, tunes):
    (tune,) = hs.read(f"{tunes}/000.mid")
    cli(f"rewrite {run} {tunes}/000.mid --bars 2 3 -n 2 --seed 1 --out rewritten")
    assert hs.read("rewritten") == hs.rewrite(*hs.load_checkpoint(run), tune, bars=[2, 3], n=2, seed=1)
    cli(f"vary {run} {tunes}/000.mid --amount 0.2 -n 1 --seed 1 --out varied.mid")
    assert hs.read("varied.mid") == hs.vary(*hs.load_checkpoint(run), tune, amount=0.2, seed=1)


def test_inspect_shows_tokens_and_reasons_as_plain_text(cli, tmp_path):
    (tmp_path / "a.abc").write_text("X:1\nT:Red\x1b[31m\nL:1/4\nK:C\nC4|\n\nX:2\nK:H\nC|\n")
    printed = cli("inspect a.abc --encoding remi").out
    assert "bar pos_0 pitch_60 dur_96" in printed
    assert "skipped a.abc, tune 2" in printed
    assert "\x1b" not in printed


def test_help_and_inspect_import_nothing_heavy(tunes):
    code = f"""
import sys
from hf_symbolic.cli import main
main(["inspect", "{tunes}/000.mid"])
print(sorted(set(sys.modules) & {{"torch", "transformers", "datasets", "scipy", "matplotlib", "music21"}}))
"""
    assert run_python("-c", code).stdout.splitlines()[-1] == "[]"


def test_sample_shows_no_bar_for_loading_weights(run, tmp_path, monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_PROGRESS_BARS", raising=False)
    line = ["sample", str(run), "-n", "1", "--out", str(tmp_path / "tune.abc")]
    done = run_python("-c", f"from hf_symbolic.cli import main; main({line})")
    assert "Loading weights" not in done.stderr
    assert "Wrote 1" in done.stdout


def test_prepare_then_evaluate_its_splits(cli, tunes):
    assert "64 train, 8 validation, 8 test" in cli(f"prepare {tunes} --out ready").out
    assert "80 read" in cli("inspect ready").out
    scores = json.loads(cli("evaluate ready:validation ready --training ready --json --no-intervals").out)
    corpus = hs.load_corpus(tunes)
    expected = hs.compare(corpus["validation"], corpus["test"], training=corpus["train"], intervals=False)
    assert (scores["mean_oa"], scores["copying"]) == (expected["mean_oa"], expected["copying"])


def test_compare_survives_a_failed_cell_and_resumes(cli, tunes, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_symbolic.workflows.train.write_run_page", lambda *given: given[-1].touch())
    line = f"compare {tunes} --out grid --encodings remi abc --models lstm =nonsense --seeds 2 {QUICK}"
    assert "unknown model" in cli(line, status=1).out
    kept, lost = (tmp_path / f"grid/encoding-{name}_model-lstm_seed-1/results.json" for name in ("remi", "abc"))
    before = kept.stat().st_mtime_ns, json.loads(lost.read_text())["bits_per_note"]
    lost.unlink()
    assert "Paired Wilcoxon" in cli(line, status=1).out
    assert (kept.stat().st_mtime_ns, json.loads(lost.read_text())["bits_per_note"]) == before
    rows = list(csv.DictReader((tmp_path / "grid/comparison.csv").read_text().splitlines()))
    assert [row["model"] for row in rows] == ["lstm"] * 4 + ["'=nonsense"] * 4
    assert "was started with" in cli(f"{line} --learning_rate 0.5", status=2).err
    assert "comparison" in (tmp_path / "grid/report.html").read_text().lower()


def test_a_comparison_grows_and_keeps_to_its_corpus(cli, tunes, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_symbolic.workflows.train.write_run_page", lambda *given: given[-1].touch())
    for encoding in ("remi", "abc"):
        cli(f"compare {tunes} --out grid --encodings {encoding} --models lstm {QUICK}")
    write_numbered(made_up_tunes(20, seed=1), tmp_path / "other")
    assert "different data" in cli(f"compare other --out grid --encodings event1 --models lstm {QUICK}", status=2).err
    rows = list(csv.DictReader((tmp_path / "grid/comparison.csv").read_text().splitlines()))
    assert [row["encoding"] for row in rows] == ["remi", "abc"]
    assert len(list((tmp_path / "grid").glob("encoding-*"))) == 2


def test_evaluate_replaces_only_its_own_page_and_needs_enough_melodies(cli, tunes, tmp_path):
    for _ in range(2):
        printed = cli(f"evaluate {tunes}/000.mid {tunes} --report page.html").out
    assert "Too few melodies" in printed
    assert "0.000" not in printed
    (tmp_path / "keep.html").write_text("mine")
    cli(f"evaluate {tunes} {tunes} --report keep.html", status=2)
    assert (tmp_path / "keep.html").read_text() == "mine"


def test_what_is_not_a_generators_music_changes_no_score(cli, tunes, tmp_path):
    write_numbered(made_up_tunes(9, seed=1), tmp_path / "new")
    before = cli(f"evaluate new {tunes} --json --no-intervals").out
    (tmp_path / "new/README.txt").write_text("Nine tunes from the new model.")
    (tmp_path / "new/000.mscz").write_text("an engraved copy")
    assert cli(f"evaluate new {tunes} --json --no-intervals").out == before


def test_samples_are_written_as_they_come(cli, run, tmp_path, monkeypatch):
    def write(melody, path, write=hs.write, **options):
        write(melody, path, **options)
        if int(path.stem) == 300:
            raise KeyboardInterrupt

    monkeypatch.setattr("hf_symbolic.workflows.destination.write", write)
    cli(f"sample {run} --out new -n 100000000 --max-tokens 3 --format abc --temperature 1e-40", status=130)
    assert len(list((tmp_path / "new").iterdir())) == 301


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "required"),
        ("inspect missing.mid", "no such file"),
        ("inspect {tunes} --wat", "unrecognized"),
        ("prepare . --out new", "no music files"),
        ("train {tunes} --out {run}", "never overwritten"),
        ("train {tunes}/000.mid --out new", "at least three"),
        ("train {tunes} --out new --encoding morse", "unknown encoding"),
        ("train {tunes} --out new --model bort", "unknown model"),
        ("train {tunes} --out new --model-config hiden_size=8", "no setting 'hiden_size'"),
        ("train {tunes} --out new --model-config hidden_size=wide", "cannot build"),
        ("train {tunes} --out new --encoding interval --freeze 1", "no pitch embedding"),
        ("train {tunes} --out new --freeze soon", "freeze cannot be"),
        ("train {tunes} --out new --freeze -1", "from 0 up"),
        ("train {tunes} --out new --learnin_rate 1", "unrecognized"),
        ("train {tunes} --out new --per_device_train_batch_size 0", "above 0"),
        ("train {tunes} --out new --report_to nowhere", "nowhere"),
        ("train {tunes} --out new --report_to wandb", "wandb"),
        ("train {tunes} --out new --model base --encoding remi", "trained with encoding form"),
        ("train {tunes} --out new --optim lion_8bit", "bitsandbytes"),
        ("train {tunes} --out new --push_to_hub", "no Hugging Face token"),
        ("train {tunes} --out new --streaming", "max_steps"),
        ("train {tunes} --out new --recipe missing.yaml", "cannot read the recipe"),
        ("train {tunes} --out new --seed -1", "seed must be a whole number from 0"),
        ("train {tunes} --out new --model-config num_hidden_layers=0", "at least 1"),
        ("train {tunes} --out new --metric_for_best_model foo", "only its loss"),
        ("train {tunes} --out new --model roberta", "cannot be used as a melody model"),
        ("train {tunes} --out new --model bart", "bart"),
        ("train {tunes} --out {tunes}/000.mid/run", "cannot write to"),
        ("sample {run} --out new --seed -1", "from 0 up"),
        ("evaluate {tunes} {tunes} --report {tunes}", "is a folder"),
        ("evaluate {tunes} {tunes} --report {run}/report.html", "not overwritten"),
        ("sample missing --out new", "no such run"),
        ("sample {tunes} --out new", "no saved model"),
        ("sample {run} --out {tunes}", "never overwritten"),
        ("sample {run} --out new --temperature 0", "above 0"),
        ("sample {run} --out new --meter waltz", "not a meter"),
        ("sample {run} --out new --prompt {tunes}/000.mid --bars 2", "already fills"),
        ("evaluate {tunes} missing", "no such file"),
        ("evaluate {tunes} {tunes} --report {tunes}/000.mid", "not overwritten"),
        ("push {run} someone/model", "no Hugging Face token"),
        ("push {tunes} someone/model", "not a finished run"),
    ],
)
def test_a_mistake_gets_one_sentence_and_leaves_nothing(cli, tunes, run, tmp_path, line, cause):
    (message,) = cli(line.format(tunes=tunes, run=run), status=2).err.splitlines()
    assert cause in message
    assert not list(tmp_path.iterdir())
