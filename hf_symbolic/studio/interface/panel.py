"""A group of inputs, each with a place beneath it for its mistake."""

import json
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
from ..offers import NOTE_NAMES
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


def menu(label: str, choices: Sequence[str]) -> gr.Dropdown:
    return gr.Dropdown([ANY, *choices], value=ANY, label=label, filterable=False)


def suggesting(label: str, choices: Sequence[object], example: str = ANY) -> gr.Textbox:
    """A box with the browser's own suggestions. On Enter, Gradio's menu would swap what was typed for a near match."""
    box = text_box(label, example)
    html(display.suggestions(choices))
    return box


def text_box(label: str, example: str, lines: int = 1, hint: str | None = None) -> gr.Textbox:
    """It holds just enough to be told that there is too much, so a huge paste is never sent."""
    most = MAX_TEXT_CHARACTERS + 1
    return gr.Textbox(label=label, placeholder=example, info=hint, lines=lines, max_lines=lines, max_length=most)


class InputPanel:
    def __init__(self, restoring: Sequence[Any], name: str) -> None:
        """`restoring` are the events on which studio.js sets the values that it keeps."""
        self.restoring, self.name = restoring, name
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

    def add_range_inputs(self) -> None:
        with gr.Row(elem_id=f"{self.name}-range"):
            self.add(Field.LOWEST, lambda: suggesting("Lowest note", NOTE_NAMES, "Any; middle C is C4"))
            self.add(Field.HIGHEST, lambda: suggesting("Highest note", NOTE_NAMES))

    def keep_in_browser(self, **others: Component) -> None:
        """studio.js is told every value of the inputs and the `others`. It stores them in the browser."""
        kept = {str(field): component for field, component in self.inputs.items()} | others
        components, names = list(kept.values()), json.dumps(list(kept))
        changes = [component.change for component in components]  # type: ignore[attr-defined]
        gr.on(changes, None, components, js=f"(...values) => studio.save('{self.name}', {names}, values)")
        restore = f"(...values) => studio.restore('{self.name}', {names}, values)"
        gr.on(self.restoring, None, components, components, js=restore)

    def add_drawing_inputs(self, studio: Studio) -> None:
        with gr.Accordion(
            "More options", open=False, elem_id=f"{self.name}-more", elem_classes="studio-more"
        ) as self.more:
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

    def attempt(self, work: Callable[[], Changes], clears: Sequence[Field | None]) -> Changes:
        """What the work changes, or else its mistake. That is shown at its own input, or at the first of `clears`."""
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

    def on_press(self, button: gr.Button, work: Callable[[Answers], Results], shown: gr.HTML) -> None:
        """After a mistake, earlier results stay."""
        fields = [None, *(field for field in self.mistakes if field)]

        def press(*values: object) -> Changes:
            answers = Answers(dict(zip(self.inputs, values, strict=True)))
            changes = self.attempt(lambda: {shown: display.results(work(answers))}, fields)
            if any(changes[self.mistakes[field]] for field in (Field.COUNT, Field.SEED, Field.TEMPERATURE)):
                changes[self.more] = gr.update(open=True)
            return changes

        inputs, outputs = list(self.inputs.values()), [shown, self.more, *self.mistakes.values()]
        button.click(None, js=f"() => studio.start('{self.name}')")
        pressed = button.click(press, inputs, outputs, api_name=self.name, **DIRECT)
        pressed.then(None, js=f"() => studio.finish('{self.name}')")
