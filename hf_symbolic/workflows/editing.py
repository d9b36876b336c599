"""`rewrite`, `vary` and `harmonize`: versions of each tune in a file, saved as they come."""

from collections.abc import Callable
from typing import Any, Literal

from tqdm.auto import tqdm

from ..errors import UserError
from ..melody import Melody
from .destination import destination
from .sample import Output

Edit = Literal["rewrite", "vary", "harmonize"]


def edit_and_save(edit: Edit, run: str, tunes: list[Melody], out: Output, **settings: Any) -> list[str]:
    """A tune that cannot be edited is left out, unless none can. Returns the reason for each such tune."""
    failures: dict[str, UserError] = {}
    with destination(out.path, out.n * len(tunes), out.suffix, out.accompaniment) as save:
        from ..generation.editing.harmonizing import harmonize
        from ..generation.editing.rewriting import rewrite, vary
        from ..models.opening import load_for_commands

        edits: dict[Edit, Callable[..., list[Melody]]] = {"rewrite": rewrite, "vary": vary, "harmonize": harmonize}
        model, tokenizer = load_for_commands(run)
        for number, tune in enumerate(tqdm(tunes, desc="Editing", unit=" tunes", delay=2, leave=False), 1):
            try:
                versions = edits[edit](model, tokenizer, tune, n=out.n, **settings)
            except UserError as error:
                failures[f"tune {number}, {tune.title!r}"] = error
                continue
            for version in versions:
                save(version)
        if len(failures) == len(tunes):
            raise next(iter(failures.values()))
    return [f"{name}: {error}" for name, error in failures.items()]
