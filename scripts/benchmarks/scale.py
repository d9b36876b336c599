"""Time and memory on one and ten times the folk-rnn corpus. Each copy shuffles the note names into new music."""

import argparse
import os
import random
import re
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil


def write_copies(text: str, copies: int, folder: Path) -> None:
    folder.mkdir()
    for copy in range(copies):
        shuffled = "".join(random.Random(copy).sample("ABCDEFG", 7))
        names = str.maketrans("ABCDEFGabcdefg", shuffled + shuffled.lower())
        lines = (line if re.match("[TMK]:", line) else line.translate(names) for line in text.splitlines())
        (folder / f"{copy}.txt").write_text("\n".join(lines), encoding="utf-8")


def watch_memory(peaks: list[int]) -> None:
    """Of this process and its workers together, mapped files included. On Linux, pages that they share count once."""
    while True:
        with suppress(psutil.Error):
            processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
            usages = [process.memory_full_info() for process in processes]
            peaks.append(sum(getattr(usage, "pss", usage.rss) for usage in usages))
        time.sleep(0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_v2", type=Path)
    text = parser.parse_args().data_v2.read_text(encoding="utf-8")
    peaks: list[int] = []
    threading.Thread(target=watch_memory, args=(peaks,), daemon=True).start()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ |= {"HF_ASSETS_CACHE": scratch, "HF_DATASETS_DISABLE_PROGRESS_BARS": "1"}
        import hf_symbolic as hs
        from hf_symbolic.formats.rows import iterate_melodies
        from hf_symbolic.measures.copying import longest_matches

        tokenizer = hs.MelodyTokenizer("remi")
        for copies in (1, 10):
            write_copies(text, copies, folder := Path(scratch, f"copies-{copies}"))
            times = [time.perf_counter()]
            corpus = hs.load_corpus(folder)
            times.append(time.perf_counter())
            hs.tokenize_corpus(corpus, tokenizer)
            times.append(time.perf_counter())
            longest_matches(hs.to_melodies(corpus["test"].take(500)), iterate_melodies(corpus["train"]))
            times.append(time.perf_counter())
            steps = zip(("read and split", "tokenize", "copying"), times, times[1:], strict=False)
            spent = ", ".join(f"{name} {stop - start:.1f} s" for name, start, stop in steps)
            print(f"{sum(corpus.num_rows.values()):,} melodies: {spent}; peak {max(peaks) // 2**20:,} MB", flush=True)


if __name__ == "__main__":
    main()
