"""The tab for new tunes."""

import gradio as gr

from ..generation.settings import PART_BARS
from ..workflows.studio.fields import Field
from ..workflows.studio.offers import FORMS, NOTE_NAMES, PART_LENGTHS
from ..workflows.studio.studio import Studio
from . import display
from .panel import Panel, html, menu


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
        panel.add(Field.KEY, lambda: menu("Key", offers.keys, can_type=True))
        if len(offers.meters) > 1 and not offers.kinds:
            panel.add(Field.METER, lambda: menu("Meter", offers.meters))
    with gr.Row():
        panel.add(Field.FORM, lambda: menu("Form", FORMS, can_type=True))
        lengths = list(map(str, PART_LENGTHS))
        panel.add(
            Field.PART_BARS,
            lambda: gr.Dropdown(lengths, value=str(PART_BARS), label="Bars in each part", allow_custom_value=True),
        )
    with gr.Row():
        panel.add(Field.LOWEST, lambda: menu("Lowest note", NOTE_NAMES, can_type=True))
        panel.add(Field.HIGHEST, lambda: menu("Highest note", NOTE_NAMES, can_type=True))
    if len(offers.meters) > 1 and offers.kinds:
        panel.add(Field.METER, lambda: menu("Meter", offers.meters))
    if offers.has_chords:
        hint = "Put | between bars. They go round to fill a form."
        panel.add(
            Field.CHORDS, lambda: gr.Textbox(label="Chords", info=hint, placeholder="Em | D | Em D | Em", lines=2)
        )
    panel.add_drawing_inputs(studio)
