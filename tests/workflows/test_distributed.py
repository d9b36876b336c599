import json
import socket

import pytest
import torch
from accelerate.commands.config.config_args import load_config_from_file
from helpers import ROOT, run_python, tiny_recipe

import hf_symbolic as hs

CONFIGS = ROOT / "scripts" / "accelerate"
# The shipped script, with each rank's view of training saved on the side.
WATCHED = """
import functools, runpy, sys, torch
from transformers import TrainerCallback
from hf_symbolic.workflows import train as loop

class Watch(TrainerCallback):
    steps = {}
    def on_step_end(self, args, state, control, model, **kwargs):
        self.steps[state.global_step] = {name: value.clone() for name, value in model.base_model.state_dict().items()}
        torch.save((args.world_size, self.steps), f"rank-{args.process_index}.pt")

loop.train_run = functools.partial(loop.train_run, callbacks=[Watch()])
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def losses(results):
    return [entry["loss"] for entry in results["history"] if "loss" in entry]


def test_two_processes_train_as_one_does(tunes, tmp_path):
    training = {"logging_steps": 1, "train_sampling_strategy": "sequential"}
    recipe = tiny_recipe(freeze=1, muon=False, model_config={"dropout": 0.0}, training=training)
    alone = hs.train(tunes, tmp_path / "alone", recipe, report=False)

    (tmp_path / "watched.py").write_text(WATCHED)
    launch = ["-m", "accelerate.commands.launch", "--config_file", CONFIGS / "two_cpu_processes.yaml"]
    script = ["watched.py", ROOT / "scripts/train.py", tunes, "--out", "pair", "--recipe", "alone/recipe.yaml"]
    flags = ["--per_device_train_batch_size", 4, "--gradient_accumulation_steps", 2]
    done = run_python(
        *launch, "--main_process_port", free_port(), *script, *flags, cwd=tmp_path, env={"GLOO_SOCKET_IFNAME": "lo"}
    )

    (size, first), (_, second) = (torch.load(tmp_path / f"rank-{rank}.pt") for rank in (0, 1))
    assert size == 2
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    pitch = hs.load_checkpoint(tmp_path / "pair")[1].pitch_token_ids
    rows = {step: weights["embedding.weight"][pitch] for step, weights in first.items()}
    assert torch.equal(rows[4], rows[8])
    assert not torch.equal(rows[3], rows[4])
    assert losses(json.loads((tmp_path / "pair/results.json").read_text())) == pytest.approx(losses(alone), abs=1e-4)
    assert done.stdout.count("Report:") == 1


@pytest.mark.parametrize(("name", "processes"), [("one_device", 1), ("several_gpus", 2), ("several_machines", 4)])
def test_accelerate_accepts_the_other_configs(name, processes):
    assert load_config_from_file(str(CONFIGS / f"{name}.yaml")).num_processes == processes
