"""A group of inputs, each with a place beneath it for its mistake."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import gradio as gr
from gradio.blocks import Block
from gradio.components import Component

from ...errors import UserError
from ..fields import ANY, Answers, Field, Mistake
from ..limits import MAX_RESULTS, MAX_TEXT_CHARACTERS
from ..studio import COOLEST, DEFAULT_COUNT, WARMEST, Results, Studio
from . import display

# Gradio's own queue and checks answer with pop-ups, so the studio's are used instead.
DIRECT: dict[str, Any] = {
    "queue": False,
    "preprocess": False,
    "show_progress": "hidden",
    "api_visibility": "undocumented",
}
Changes = dict[Block, Any]

_log = logging.getLogger(__name__)


def html(value: str = "", js_on_load: str | None = None, **more: Any) -> gr.HTML:
    return gr.HTML(value, apply_default_css=False, js_on_load=js_on_load, **more)


def menu(label: str, choices: Sequence[str], can_type: bool = False) -> gr.Dropdown:
    return gr.Dropdown([ANY, *choices], value=ANY, label=label, allow_custom_value=can_type, filterable=can_type)


def text_box(label: str, example: str, lines: int = 1, hint: str | None = None) -> gr.Textbox:
    """It holds just enough to be told that there is too much, so a huge paste is never sent."""
    most = MAX_TEXT_CHARACTERS + 1
    return gr.Textbox(label=label, placeholder=example, info=hint, lines=lines, max_lines=lines, max_length=most)


class Panel:
    def __init__(self, name: str) -> None:
        self.name = name
        self.inputs: dict[Field, Component] = {}
        self.mistakes: dict[Field | None, gr.HTML] = {}  # under None is the place for those that concern no one input

    @contextmanager
    def field(self, field: Field) -> Iterator[None]:
        """What is made within stands above the field's mistake."""
        with gr.Column(min_width=130, elem_id=f"{self.name}-{field}", elem_classes="studio-field"):
            yield
            self.mistakes[field] = html(elem_classes="studio-mistake")

    def add(self, field: Field, make: Callable[[], Component]) -> None:
        with self.field(field):
            self.inputs[field] = make()

    def add_drawing_inputs(self, studio: Studio) -> None:
        with gr.Accordion("More options", open=False, elem_classes="studio-more") as self.more:
            counts = [str(count) for count in range(1, MAX_RESULTS + 1)]
            with gr.Row():
                self.add(
                    Field.COUNT,
                    lambda: gr.Dropdown(counts, value=str(DEFAULT_COUNT), label="How many", filterable=False),
                )
                self.add(Field.SEED, lambda: text_box("Seed", "New each time"))
            self.add(
                Field.TEMPERATURE,
                lambda: gr.Slider(
                    COOLEST, WARMEST, studio.usual_temperature, step=0.01, label="Daring", info="Lower is plainer."
                ),
            )

    def add_button(self, label: str) -> gr.Button:
        with gr.Column(elem_id=f"{self.name}-go", elem_classes="studio-field"):
            button = gr.Button(label, variant="primary")
            self.mistakes[None] = html(elem_classes="studio-mistake")
        return button

    def answers(self, values: Sequence[object]) -> Answers:
        return Answers(dict(zip(self.inputs, values, strict=True)))

    def attempt(self, work: Callable[[], Changes], clears: Sequence[Field | None]) -> Changes:
        """What the work changes, or else its mistake. One that names none of `clears` stands at the first of them."""
        changes: Changes = {self.mistakes[field]: "" for field in clears}
        try:
            return changes | work()
        except UserError as error:
            field = error.field if isinstance(error, Mistake) and error.field in clears else clears[0]
            return changes | {self.mistakes[field]: display.mistake(error)}
        except Exception:
            _log.exception("a request failed")
            return changes | {
                self.mistakes[clears[0]]: display.mistake("the studio met a fault of its own, and logged it")
            }

    def on_press(self, button: gr.Button, work: Callable[..., Results], shown: gr.HTML, *first: Component) -> None:
        """`work` is given the values of `first`, and then the answers. After a mistake, earlier results stay."""
        fields = [None, *(field for field in self.mistakes if field)]

        def press(*values: object) -> Changes:
            answers = self.answers(values[len(first) :])
            changes = self.attempt(lambda: {shown: display.results(work(*values[: len(first)], answers))}, fields)
            if any(changes[self.mistakes[field]] for field in (Field.COUNT, Field.SEED, Field.TEMPERATURE)):
                changes[self.more] = gr.update(open=True)
            return changes

        inputs, outputs = [*first, *self.inputs.values()], [shown, self.more, *self.mistakes.values()]
        button.click(None, js=f"() => studio.start('{self.name}')")
        pressed = button.click(press, inputs, outputs, api_name=self.name, **DIRECT)
        pressed.then(None, js=f"() => studio.finish('{self.name}')")
