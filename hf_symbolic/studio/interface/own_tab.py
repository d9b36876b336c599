"""The tab for a musician's own tune."""

import base64
from typing import Any

import gradio as gr

from ...errors import UserError
from ...formats import READ_SUFFIXES
from ...formats.discovery.loading import MEGABYTE
from ..fields import Answers, Field
from ..limits import MAX_TUNE_BARS, MAX_TUNES_IN_A_BOOK, MAX_UPLOAD_BYTES
from ..offers import Job
from ..studio import DEFAULT_PERCENT, Results, Studio
from . import display
from .panel import DIRECT, Changes, Panel, html, text_box

_EXAMPLE = "M:6/8\nL:1/8\nK:D\nA | dcd fed | cBc ecA |"
_LATEST_ONLY: dict[str, Any] = DIRECT | {"trigger_mode": "always_last"}
_NO_TUNE = "Your tune appears here as sheet music."
_HINTS = {
    Job.CONTINUE: "New endings for the start of your tune.",
    Job.REWRITE: "New music for the bars that you choose. The rest stays as it is.",
    Job.VARY: "Variations that keep the form and the cadences.",
    Job.HARMONIZE: "Chords for your tune. The first version has the likeliest ones.",
}


class OwnTab:
    def __init__(self, studio: Studio) -> None:
        self.studio, self.panel = studio, Panel("own")
        with gr.Row():
            with gr.Column(scale=0, elem_classes="studio-inputs"):
                self._add_tune_inputs()
                with gr.Column(elem_id="own-jobs"):
                    self._add_job_inputs()
                    self.button = self.panel.add_button(Job.CONTINUE)
            with gr.Column(elem_classes="studio-outputs"):
                self.sheet = html(display.placeholder(_NO_TUNE), elem_id="own-sheet")
                self.results = html(elem_id="own-results")
        self._connect()

    def _add_tune_inputs(self) -> None:
        with self.panel.field(Field.FILE):
            self.file = html(
                html_template=display.template_text("file.html"),
                js_on_load=f"studio.offerUpload(element, trigger, {MAX_UPLOAD_BYTES})",
                suffixes=",".join(READ_SUFFIXES),
                megabytes=MAX_UPLOAD_BYTES // MEGABYTE,
            )
            self.choices = html()
        with self.panel.field(Field.TUNE):
            label = f"Or paste ABC, of up to {MAX_TUNE_BARS} bars"
            self.text = self.panel.inputs[Field.TUNE] = text_box(label, _EXAMPLE, lines=8)

    def _add_job_inputs(self) -> None:
        panel, jobs = self.panel, self.studio.offers.jobs
        self.job = gr.Radio(
            list(map(str, jobs)), value=str(Job.CONTINUE), label="What to do with it", elem_id="own-job"
        )
        self.groups: dict[Job, gr.Column] = {}
        with gr.Column(elem_id="own-job-inputs", min_width=0):
            for job in jobs:
                with gr.Column(visible=True if job is Job.CONTINUE else "hidden", min_width=0) as self.groups[job]:
                    html(_HINTS[job], elem_classes="studio-hint")
                    _add_inputs_of(job, panel)
        panel.add_drawing_inputs(self.studio)

    def _connect(self) -> None:
        mistakes = self.panel.mistakes
        self.file.upload(
            self._open, None, [self.text, self.choices, mistakes[Field.FILE]], api_name="open", **_LATEST_ONLY
        )
        gr.on(
            [self.text.change, self.job.change],
            self._show,
            [self.text, self.job],
            [self.sheet, mistakes[Field.TUNE]],
            api_name="show",
            **_LATEST_ONLY,
        )
        self.sheet.change(None, js="() => studio.markBars()")
        of_a_job = [self.button, mistakes[None], self.panel.inputs[Field.TEMPERATURE], *self.groups.values()]
        self.job.change(self._choose_job, self.job, of_a_job, api_name="choose", **_LATEST_ONLY)
        self.panel.on_press(self.button, self._work, self.results, self.job)

    def _open(self, upload: gr.EventData) -> Changes:
        def work() -> Changes:
            opened = self.studio.open_file(*_sent_file(upload._data))
            remark = self.panel.mistakes[Field.FILE]
            return {
                remark: display.mistake(opened.remark),
                self.text: opened.abc,
                self.choices: display.choices(opened),
            }

        is_same_file = isinstance(upload._data, dict) and upload._data.get("choice")
        without_old_choices: Changes = {} if is_same_file else {self.choices: ""}
        return without_old_choices | self.panel.attempt(work, [Field.FILE])

    def _show(self, text: object, job: object) -> Changes:
        def work() -> Changes:
            if not str(text or "").strip():
                return {}
            tune = self.studio.read(Answers({Field.TUNE: text}))
            return {self.sheet: display.bar_picker(tune) if job == Job.REWRITE else display.own_tune(tune)}

        return {self.sheet: display.placeholder(_NO_TUNE)} | self.panel.attempt(work, [Field.TUNE])

    def _choose_job(self, chosen: object) -> Changes:
        changes: Changes = {group: _shown_if(job == chosen) for job, group in self.groups.items()}
        changes[self.panel.inputs[Field.TEMPERATURE]] = _shown_if(chosen != Job.HARMONIZE)
        return changes | {self.button: str(chosen), self.panel.mistakes[None]: ""}

    def _work(self, job: object, answers: Answers) -> Results:
        if job not in list(Job):
            raise UserError("choose what to do with your tune")
        return self.studio.work_on(Job(str(job)), answers)


def _shown_if(is_shown: bool) -> Any:
    return gr.update(visible=True if is_shown else "hidden")  # what is hidden keeps its value


def _add_inputs_of(job: Job, panel: Panel) -> None:
    if job is Job.CONTINUE:
        with gr.Row():
            panel.add(Field.KEPT_BARS, lambda: text_box("Bars to keep", "All"))
            panel.add(Field.TOTAL_BARS, lambda: text_box("Bars in all", "8, 16, 24…"))
    elif job is Job.REWRITE:
        panel.add(Field.BARS, lambda: text_box("Bars to rewrite", "5-6, 13"))
    elif job is Job.VARY:
        panel.add(Field.AMOUNT, lambda: gr.Slider(5, 100, DEFAULT_PERCENT, step=5, label="Bars to change (%)"))


def _sent_file(sent: Any) -> tuple[str, bytes, int | None]:
    """The name, the bytes and the chosen tune or track, as studio.js sends them."""
    try:
        name, data, choice = str(sent["name"]), base64.b64decode(sent["data"]), sent["choice"]
    except (KeyError, TypeError, ValueError) as error:
        raise UserError("the file did not arrive whole: open it again") from error
    return name, data, Answers({Field.FILE: choice}).whole_number(Field.FILE, 1, MAX_TUNES_IN_A_BOOK)
