"""How much of a written page comes back through ABC and through MusicXML."""

import argparse
import io
import random
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import hf_symbolic as hs
from hf_symbolic.data.sources import folk_files
from hf_symbolic.formats.discovery.loading import decode_text
from scripts.checks.page.marks import Marks, letters, marks_of_abc, marks_of_musicxml

ROUTES = (("abc",), ("musicxml",), ("abc", "musicxml"), ("musicxml", "abc"))
KINDS = ("syllables", "slurs", "grace notes", "ornaments", "key changes", "header fields", "written bars")


def tunes_of(source: str) -> Iterator[tuple[str, str | Path]]:
    """Each tune's name, with its ABC text or its MusicXML file."""
    files = [] if source == "folk" else sorted(Path(source).rglob("*")) or [Path(source)]
    yield from ((file.name, file) for file in files if file.suffix in (".mxl", ".musicxml"))
    books = [(file.name, file.load()) for file in folk_files()] if source == "folk" else []
    for name, data in books + [(file.name, file.read_bytes()) for file in files if file.suffix == ".abc"]:
        tunes = ("\n" + "\n".join(decode_text(data).splitlines())).split("\nX:")[1:]
        yield from ((f"{name}, tune {n}", "X:" + tune.partition("\n\n")[0]) for n, tune in enumerate(tunes, 1))


def xml_in(file: Path) -> bytes:
    if file.suffix != ".mxl":
        return file.read_bytes()
    archive = zipfile.ZipFile(io.BytesIO(file.read_bytes()))
    return archive.read(next(name for name in archive.namelist() if "/" not in name and name.endswith("xml")))


def compare(before: Marks, after: Marks) -> dict[str, tuple[int, int]]:
    """For each kind, how many were kept, and how many there were."""
    counts = {kind: ((found & after.found[kind]).total(), found.total()) for kind, found in before.found.items()}
    fields, header = list(filter(None, map(letters, before.header))), letters("".join(after.header))
    counts["header fields"] = sum(text in header for text in fields), len(fields)
    # A first ending implies a repeat sign, so one may be added, but none may be lost.
    has_bars = len(before.bars) == len(after.bars) and all(
        old[0] == new[0] and old[1] <= new[1] for old, new in zip(before.bars, after.bars, strict=True)
    )
    return counts | {"written bars": (has_bars, 1)}


def routes_of(tune: str | Path) -> Iterator[tuple[tuple[str, ...], dict[str, tuple[int, int]]]]:
    melody = (hs.loads(tune, "abc") if isinstance(tune, str) else hs.read(tune))[0]
    before = marks_of_abc(tune) if isinstance(tune, str) else marks_of_musicxml(xml_in(tune), melody.track)
    texts: dict[tuple[str, ...], str] = {}
    for route in ROUTES:
        source = hs.loads(texts[route[:1]], route[0])[0] if route[1:] else melody
        text = texts[route] = str(hs.dumps(source, route[-1]))
        yield route, compare(before, marks_of_abc(text) if route[-1] == "abc" else marks_of_musicxml(text.encode()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", help='folders, or "folk"')
    parser.add_argument("--sample", type=int, help="take this many tunes of each, drawn with seed 0")
    parser.add_argument("--verbose", action="store_true", help="name each tune that loses something")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for source in arguments.sources:
        tunes = list(tunes_of(source))
        chosen = random.Random(0).sample(tunes, min(arguments.sample or len(tunes), len(tunes)))
        kept: Counter[object] = Counter()
        total: Counter[object] = Counter()
        for name, tune in chosen:
            try:
                results = list(routes_of(tune))
            except hs.ReadError as error:
                print(f"  {name}: not read: {error}")
                continue
            for route, counts in results:
                kept.update({(route, kind): count for kind, (count, _) in counts.items()})
                total.update({(route, kind): count for kind, (_, count) in counts.items()})
            losses = {kind: count for _, counts in results for kind, count in counts.items() if count[0] < count[1]}
            if losses and arguments.verbose:
                print(f"  {name}: {losses}")
        print(f"{source}: {len(chosen)} of {len(tunes)} tunes, through {', '.join('+'.join(r) for r in ROUTES)}")
        for kind in (kind for kind in KINDS if total[ROUTES[0], kind]):
            shares = " ".join(f"{kept[route, kind] / total[route, kind]:8.2%}" for route in ROUTES)
            print(f"  {kind:14}{total[ROUTES[0], kind]:8,}{shares}")


if __name__ == "__main__":
    main()
