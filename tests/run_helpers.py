"""Watching and interrupting runs."""

import torch
from safetensors.torch import load_file
from transformers import TrainerCallback

from hf_symbolic.cli.arguments import build_parser
from hf_symbolic.cli.recipe_flags import recipe_from


def recipe_from_flags(*flags):
    arguments, arguments.training_flags = build_parser().parse_known_args(
        ["train", "folk", "--out", "run", *map(str, flags)]
    )
    return recipe_from(arguments)


def weights(run):
    return load_file(run / "model.safetensors")


def assert_same_weights(first, second):
    torch.testing.assert_close(weights(first), weights(second), rtol=0, atol=0)


class AtStep(TrainerCallback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_step_end(self, args, state, control, model, **kwargs):
        if state.global_step == self.step:
            self.action(model)


def interrupt(*_, **__):
    raise KeyboardInterrupt
