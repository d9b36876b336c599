"""The tunes of a command's source, each with its melody or the reason that it has none."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ..data.sources import folk_files, is_plain_path
from ..errors import ReadError, UserError
from ..formats import Outcome, Reading, scan, scan_files
from ..formats.discovery.loading import decode_text, load_file
from ..formats.inputs import outcomes_in


def outcomes_of(source: str, reading: Reading) -> Iterable[Outcome]:
    """Plain files are read directly, since importing `datasets` takes a second."""
    if is_plain_path(source):
        return scan(Path(source), reading)
    if source == "folk":
        return scan_files(folk_files(), reading)
    from ..data.corpus import load_corpus

    choices = {name: getattr(reading, name) for name in ("track", "tracks", "as_played", "find_chords")}
    return outcomes_in(load_corpus(source, **choices).values())


def outcomes_of_tokens(file: Path, run: str, strict: bool) -> Iterator[Outcome]:
    """A melody for each line of token text, by the tokenizer of a run. See `decode_melody` for `strict`."""
    try:
        lines = decode_text(load_file(file)).splitlines()
    except ReadError as error:
        raise ReadError(f"{file}: {error}") from error
    if not any(map(str.strip, lines)):
        raise ReadError(f"{file}: the file is empty")
    from ..models.loading import load_torch_model  # importing torch takes seconds

    tokenizer = load_torch_model(run, "cpu")[1]
    for number, line in enumerate(filter(str.strip, lines), 1):
        source = f"{file.name}, tune {number}"
        try:
            melody = tokenizer.decode_melody(line, strict)
        except UserError as error:
            yield Outcome(source, None, f"{error} (--lenient leaves out what does not fit)" if strict else str(error))
        else:
            yield Outcome(source, melody) if len(melody) else Outcome(source, None, "no notes")
