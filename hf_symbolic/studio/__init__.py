"""The studio: a web page on which to write, hear and edit tunes. Only `interface` and `server` import Gradio."""

import os
import socket
from collections.abc import Callable
from importlib.util import find_spec

from ..errors import UserError, check_whole_number
from ..files import describe

THIS_COMPUTER = "127.0.0.1"
DEFAULT_PORT = 7860
_HIGHEST_PORT = 65535


def serve(
    run: str,
    port: int = DEFAULT_PORT,
    host: str = THIS_COMPUTER,
    name: str | None = None,
    on_ready: Callable[[str], object] = print,
) -> None:
    """Serve the studio for a run folder or Hub id until interrupted. `on_ready` is given its address."""
    if not find_spec("gradio"):
        raise UserError("the studio needs Gradio: install it with pip install 'gradio>=6.34,<7'")
    check_whole_number("the port", port, 0, _HIGHEST_PORT)
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else describe(error)
        raise UserError(f"cannot listen on port {port} ({reason.lower()}): choose another with --port") from error

    # These could share the page, send analytics or open folders to it. Gradio reads some as it is imported.
    for variable in [variable for variable in os.environ if variable.startswith("GRADIO_")]:
        del os.environ[variable]
    with listener:
        from .studio import Studio

        studio = Studio.open(run, name)
        from .server import run_server

        address = f"http://{host}:{listener.getsockname()[1]}"
        run_server(studio, listener, is_local=host == THIS_COMPUTER, on_ready=lambda: on_ready(address))
