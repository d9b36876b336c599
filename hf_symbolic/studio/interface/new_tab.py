"""The tab for new tunes."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from ..fields import Field
from ..offers import FORMS, PART_LENGTHS
from ..studio import Studio
from . import display
from .panel import InputPanel, html, menu, suggesting, text_box


class NewTab:
    def __init__(self, restoring: Sequence[Any], studio: Studio) -> None:
        panel = InputPanel(restoring, "new")
        with gr.Row():
            with gr.Column(scale=0, elem_classes="studio-inputs"):
                _add_inputs(panel, studio)
                button = panel.add_button("Write tunes")
            with gr.Column(elem_classes="studio-outputs"):
                waiting = display.placeholder("Choose what you like, or nothing at all, and press “Write tunes”.")
                self.results = html(waiting, elem_id="new-results")
        panel.on_press(button, studio.write, self.results)
        panel.keep_in_browser(results=self.results)


def _add_inputs(panel: InputPanel, studio: Studio) -> None:
    offers = studio.offers
    with gr.Row():
        if offers.styles:
            panel.add(Field.STYLE, lambda: menu("Style", offers.styles))
        if offers.kinds:
            panel.add(Field.KIND, lambda: menu("Type", offers.kinds))
    with gr.Row():
        panel.add(Field.KEY, lambda: suggesting("Key", offers.keys))
        if not studio.tokenizer.settings.meter:
            panel.add(Field.METER, lambda: suggesting("Meter", offers.meters))
    with gr.Row():
        panel.add(Field.FORM, lambda: suggesting("Form", FORMS))
        panel.add(Field.PART_BARS, lambda: suggesting("Bars in each part", PART_LENGTHS))
    panel.add_range_inputs()
    if offers.has_chords:
        hint = "Put | between bars. They go round to fill a form."
        panel.add(Field.CHORDS, lambda: text_box("Chords", "Em | D | Em D | Em", lines=2, hint=hint))
    panel.add_drawing_inputs(studio)
