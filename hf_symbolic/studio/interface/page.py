"""The whole page."""

import gradio as gr

from ..studio import Studio
from . import display
from .new_tab import NewTab
from .own_tab import OwnTab
from .panel import html

# Gradio holds each open page's last results in memory. Nothing needs them, so it holds few.
_PAGES_REMEMBERED = 64
# Gradio's usual fonts come from the network.
THEME = gr.themes.Base(
    primary_hue="blue", neutral_hue="slate", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
).set(
    button_primary_background_fill="#245fa6",
    button_primary_background_fill_hover="#1b4c87",
    block_title_text_color="*body_text_color",
    block_info_text_color="*neutral_600",
    input_border_width="1px",
    input_background_fill="white",
)


def build_page(studio: Studio) -> gr.Blocks:
    page = gr.Blocks(title="Tune studio", analytics_enabled=False, fill_width=True)
    page.state_session_capacity = _PAGES_REMEMBERED
    page.space_id = None  # or on a Space, Gradio would fetch a header and its fonts
    with page:
        heading = html(display.heading(studio.name), js_on_load="studio.connect(() => trigger('apply'))")
        restoring = [page.load, heading.apply]
        with gr.Tabs():
            with gr.Tab("New tunes"):
                NewTab(restoring, studio)
            with gr.Tab("Your own tune", elem_id="own-tab", render_children=True) as tab:
                OwnTab(restoring, tab, studio)
    return page
