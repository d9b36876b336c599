"""Starts the studio. The Hub says where to listen; anywhere else, it listens on that computer only."""

import os
from pathlib import Path

from hf_symbolic.studio import DEFAULT_PORT, THIS_COMPUTER, serve

serve(
    str(Path(__file__).parent / "checkpoint"),
    host=os.environ.get("GRADIO_SERVER_NAME", THIS_COMPUTER),
    port=int(os.environ.get("GRADIO_SERVER_PORT", DEFAULT_PORT)),
    name=os.environ.get("SPACE_ID"),
    on_ready=lambda address: print(f"The studio is at {address}", flush=True),
)
