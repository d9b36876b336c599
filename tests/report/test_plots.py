import numpy as np
from helpers import made_up_tunes, tiny_model
from matplotlib.figure import Figure

import hf_symbolic as hs
from hf_symbolic.formats.render.piano_roll import to_png
from hf_symbolic.report import model_plots, plots


def test_the_freeze_is_marked_on_every_curve():
    history = [
        {"epoch": 1, "loss": 3, "sld": 20},
        {"epoch": 1.5, "pitch_frozen": 1},
        {"epoch": 2, "loss": 2, "sld": 19},
    ]
    marks = [
        [list(line.get_xdata()) for line in axes.lines if line.get_label() == "pitch frozen"]
        for axes in plots.training_curves(history).axes
    ]
    assert marks == [[[1.5, 1.5]]] * 2


def test_activations_show_every_unit_along_the_tune():
    tokenizer, (tune,) = hs.MelodyTokenizer("abc"), made_up_tunes(1)
    figure = model_plots.lstm_activations(tiny_model("lstm", tokenizer), tokenizer, tune)
    assert figure.axes[0].images[0].get_array().shape == (32, len(tokenizer.encode_melody(tune)))


def test_every_panel_labels_its_axes_and_gives_the_scores_oa():
    ours, theirs = made_up_tunes(9), made_up_tunes(9, seed=1)
    densities = plots.value_panels(ours, theirs) + plots.distance_panels(ours, theirs, 8)
    scores = hs.compare(ours, theirs, intervals=False)
    assert len(densities) == 17
    for panel in densities:
        name, oa = panel.title.split(": OA ")
        assert oa == f"{scores[name.lower().replace(' ', '_')]['oa']:.2f}"
    others = [
        *plots.training_panels([{"epoch": 1, "loss": 3, "sld": 20, "pitch_entropy_oa": 0.5}]),
        *model_plots.token_panels(hs.MelodyTokenizer("remi"), ours, theirs),
        model_plots.embedding_panel(np.random.default_rng(0).normal(size=(128, 4)), range(55, 80)),
    ]
    for panel in densities + others:
        axes = Figure().subplots()
        panel.draw(axes)
        assert axes.get_xlabel() and axes.get_ylabel(), panel.title


def test_a_figure_of_boxes_names_every_level():
    figure = plots.paired_boxes({"bits": {"$a^": {0: 1, 1: 2}, "b": {0: 2}}})
    assert to_png(figure).startswith(b"\x89PNG")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["$a^", "b"]
