"""The tab for a musician's own tune."""

import base64
from collections.abc import Sequence
from typing import Any

import gradio as gr

from ...errors import UserError
from ...formats import READ_SUFFIXES
from ...formats.discovery.loading import MEGABYTE
from ...melody import MAX_BARS
from ..fields import Answers, Field
from ..limits import MAX_TUNE_BARS, MAX_UPLOAD_BYTES
from ..offers import TONICS, Job
from ..studio import DEFAULT_PERCENT, Results, Studio
from . import display
from .panel import DIRECT, Changes, InputPanel, html, suggesting, text_box

_EXAMPLE = "M:6/8\nL:1/8\nK:D\nA | dcd fed | cBc ecA |"
_LATEST_ONLY: dict[str, Any] = DIRECT | {"trigger_mode": "always_last"}
_NO_TUNE = "Your tune appears here as sheet music."
_HINTS = {
    Job.CONTINUE: "New endings for the start of your tune. Repeated bars count each time they are played.",
    Job.REWRITE: "New music for the bars that you choose. The rest stays as it is.",
    Job.VARY: "Variations that keep the form and the cadences.",
    Job.NEW_PITCHES: "A new melody for your tune's rhythm, under its words and chords.",
    Job.TRANSPOSE: "Your tune in another key, or in the nearest key that fits a range.",
    Job.HARMONIZE: "Chords for your tune. The first version has the likeliest ones.",
}


class OwnTab:
    def __init__(self, restoring: Sequence[Any], tab: gr.Tab, studio: Studio) -> None:
        self.studio, self.panel = studio, InputPanel(restoring, "own")
        with gr.Row():
            with gr.Column(scale=0, elem_classes="studio-inputs"):
                self._add_tune_inputs()
                with gr.Column(elem_id="own-jobs"):
                    self._add_job_inputs()
                    self.button = self.panel.add_button(Job.CONTINUE)
            with gr.Column(elem_classes="studio-outputs"):
                self.sheet = html(display.placeholder(_NO_TUNE), elem_id="own-sheet")
                self.results = html(elem_id="own-results")
        self._connect(tab)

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
            html('<button type="button" class="studio-undo studio-link">Undo the last step</button>')

    def _add_job_inputs(self) -> None:
        """studio.css shows only those of the chosen job."""
        panel, jobs = self.panel, self.studio.offers.jobs
        with panel.field(Field.JOB):
            self.job = panel.inputs[Field.JOB] = gr.Radio(
                list(map(str, jobs)), value=str(jobs[0]), label="What to do with it"
            )
        with gr.Column(elem_id="own-job-inputs", min_width=0):
            for job in jobs:
                with gr.Column(min_width=0, elem_id=f"job-{job.name.lower()}"):
                    html(_HINTS[job], elem_classes="studio-hint")
                    _add_inputs_of(job, panel)
        panel.add_range_inputs()
        panel.add_drawing_inputs(self.studio)

    def _connect(self, tab: gr.Tab) -> None:
        mistakes = self.panel.mistakes
        opened = [self.text, self.choices, self.results, self.panel.inputs[Field.BARS], *mistakes.values()]
        opening = self.file.upload(self._open, None, opened, api_name="open", **_LATEST_ONLY)
        gr.on(
            [tab.select, self.text.change, self.job.change],
            self._show,
            [self.text, self.job],
            [self.sheet, *mistakes.values()],
            api_name="show",
            **_LATEST_ONLY,
        )
        self.job.change(None, self.job, self.button, js="(job) => job")
        self.sheet.change(None, js="() => studio.markBars()")
        for event in (opening.then, self.choices.change):
            event(None, js="() => studio.showChoices()")
        self.panel.on_press(self.button, self._work, self.results)
        self.panel.keep_in_browser(results=self.results, choices=self.choices)

    def _open(self, upload: gr.EventData) -> Changes:
        """Another tune clears what belonged to the last. A file that cannot be opened changes nothing."""

        def work() -> Changes:
            name, data, (file_number, choice, first, last) = _sent_file(upload._data)
            opened = self.studio.open_file(name, data, choice, (first, last) if first and last else None)
            return {
                self.panel.mistakes[Field.FILE]: display.mistake(opened.remark),
                self.text: opened.abc,
                self.choices: display.choices(opened, file_number),
                self.results: "",
                self.panel.inputs[Field.BARS]: "",
            }

        return self.panel.attempt(work, [Field.FILE])

    def _show(self, text: object, job: object) -> Changes:
        def work() -> Changes:
            if not str(text or "").strip():
                return {}
            tune = self.studio.read(Answers({Field.TUNE: text}))
            return {self.sheet: display.bar_picker(tune) if job == Job.REWRITE else display.own_tune(tune)}

        return {self.sheet: display.placeholder(_NO_TUNE)} | self.panel.attempt(work, [Field.TUNE, Field.BARS, None])

    def _work(self, answers: Answers) -> Results:
        if (job := answers.text(Field.JOB)) not in list(Job):
            raise UserError("choose what to do with your tune")
        return self.studio.work_on(Job(str(job)), answers)


def _add_inputs_of(job: Job, panel: InputPanel) -> None:
    if job is Job.CONTINUE:
        with gr.Row():
            panel.add(Field.KEPT_BARS, lambda: text_box("Bars to keep", "All"))
            panel.add(Field.TOTAL_BARS, lambda: text_box("Bars in all", "8, 16, 24…"))
    elif job is Job.REWRITE:
        panel.add(Field.BARS, lambda: text_box("Bars to rewrite", "5-6, 13"))
    elif job is Job.VARY:
        panel.add(Field.AMOUNT, lambda: gr.Slider(5, 100, DEFAULT_PERCENT, step=5, label="Bars to change (%)"))
    elif job is Job.TRANSPOSE:
        panel.add(Field.NEW_KEY, lambda: suggesting("New key, or semitones", TONICS, "F, or +2"))


def _sent_file(sent: Any) -> tuple[str, bytes, list[int | None]]:
    """As studio.js sends them: the name, the bytes, and the numbers of the file, its tune or track, and two bars."""
    try:
        name, data = str(sent["name"]), base64.b64decode(sent["data"])
    except (KeyError, TypeError, ValueError) as error:
        raise UserError("the file did not arrive whole: open it again") from error
    numbers = (Answers({Field.FILE: sent.get(part)}) for part in ("number", "choice", "first", "last"))
    return name, data, [number.whole_number(Field.FILE, 1, MAX_BARS) for number in numbers]
