import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path

import numpy as np

import hf_symbolic as hs

ROOT = Path(__file__).parents[1]
TINY_XL = {"embedding_size": 8, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1}
TINY_XL |= {"num_attention_heads": 2, "segment_length": 32, "memory_length": 32}
SCALE = [55, 57, 59, 60, 62, 64, 65, 67, 69, 71, 72, 74, 76]
RHYTHMS = [[1], [0.5, 0.5], [0.5, 0.5], [0.75, 0.25]]


def melody(notes, meter="4/4", **more):
    return hs.Melody.from_dict({"notes": notes, "meter": meter, **more})


def made_up_tunes(count, bars=4, seed=0, meter="4/4"):
    rng = np.random.default_rng(seed)
    tunes = []
    for number in range(count):
        lengths = [n for _ in range(bars * int(meter[0])) for n in RHYTHMS[rng.integers(len(RHYTHMS))]]
        pitches = rng.choice(SCALE[: rng.integers(7, 14)], len(lengths))
        notes = np.column_stack([np.cumsum(lengths) - lengths, lengths, pitches]).tolist()
        tunes.append(melody(notes, meter, title=f"Tune {number}"))
    return tunes


def tiny_recipe(**changes):
    training = {"num_train_epochs": 2, "per_device_train_batch_size": 16, "disable_tqdm": True, "use_cpu": True}
    recipe = hs.Recipe.preset().updated(model_config=TINY_XL, samples=8, auto_bf16=False, training=training)
    return recipe.updated(**changes)


def tiny_model(kind, tokenizer, max_length=256):
    from hf_symbolic.training.architectures import build

    recipe = tiny_recipe(model=kind, encoding=tokenizer.encoding, max_length=max_length)
    settings = dict(vars(tokenizer.settings))
    chords = settings.pop("chords")
    del settings["styles"], settings["default_style"]
    return build(recipe.updated(**settings, meter_tokens=not settings["meter"]), chords)[0].eval()


def run_python(*arguments, cwd=None, env=None, check=True):
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, timeout=600)
    assert not check or done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
    return done


@contextmanager
def serve(handler):
    """Yields the address of a loopback server."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def read_abc(text):
    return hs.loads(text, "abc")


def made_up_lead_sheets(count, bars=4, seed=0):
    """Each bar is a broken chord, drawn at random. So the notes tell the chord, and the chord narrows the notes."""
    rng = np.random.default_rng(seed)
    triads = {"C": [60, 64, 67], "Dm": [62, 65, 69], "G7": [67, 71, 74], "Am": [69, 72, 76]}
    sheets = []
    for number in range(count):
        names = rng.choice(list(triads), bars).tolist()
        pitches = [pitch for name in names for pitch in rng.permutation([*triads[name], rng.choice(triads[name])])]
        notes = [[beat, 1, pitch] for beat, pitch in enumerate(pitches)]
        chords = [[4 * bar, name] for bar, name in enumerate(names)]
        sheets.append(melody(notes, key="D dorian", title=f"Sheet {number}", chords=chords))
    return sheets
