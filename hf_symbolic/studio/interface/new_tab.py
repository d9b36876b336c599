"""The tab for new tunes."""

import gradio as gr

from ..fields import Field
from ..offers import FORMS, NOTE_NAMES, PART_LENGTHS
from ..studio import Studio
from . import display
from .panel import Panel, html, menu, text_box


class NewTab:
    def __init__(self, studio: Studio) -> None:
        panel = Panel("new")
        with gr.Row():
            with gr.Column(scale=0, elem_classes="studio-inputs"):
                _add_inputs(panel, studio)
                button = panel.add_button("Write tunes")
            with gr.Column(elem_classes="studio-outputs"):
                waiting = display.placeholder("Choose what you like, or nothing at all, and press “Write tunes”.")
                self.results = html(waiting, elem_id="new-results")
        panel.on_press(button, studio.write, self.results)


def _add_inputs(panel: Panel, studio: Studio) -> None:
    offers = studio.offers
    with gr.Row():
        if offers.kinds:
            panel.add(Field.KIND, lambda: menu("Type", offers.kinds))
        if len(offers.meters) > 1:
            panel.add(Field.METER, lambda: menu("Meter", offers.meters))
    panel.add(Field.KEY, lambda: menu("Key", offers.keys, can_type=True))
    with gr.Row():
        panel.add(Field.FORM, lambda: menu("Form", FORMS, can_type=True))
        panel.add(Field.PART_BARS, lambda: menu("Bars in each part", list(map(str, PART_LENGTHS)), can_type=True))
    with gr.Row():
        panel.add(Field.LOWEST, lambda: menu("Lowest note", NOTE_NAMES, can_type=True))
        panel.add(Field.HIGHEST, lambda: menu("Highest note", NOTE_NAMES, can_type=True))
    if offers.has_chords:
        hint = "Put | between bars. They go round to fill a form."
        panel.add(Field.CHORDS, lambda: text_box("Chords", "Em | D | Em D | Em", lines=2, hint=hint))
    panel.add_drawing_inputs(studio)
