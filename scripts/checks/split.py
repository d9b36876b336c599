"""How many held-out files have their song in train, when the files' names are hidden from the split.

Files are named Song.N.mid, and those with one Song are arrangements of it.
"""

import argparse
import hashlib
import shutil
import tempfile
from pathlib import Path

import hf_symbolic as hs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    songs = {}
    with tempfile.TemporaryDirectory() as scratch:
        for file in parser.parse_args().folder.glob("*.mid"):
            name = hashlib.sha256(file.name.encode()).hexdigest()[:12] + ".mid"
            songs[name] = file.name.partition(".")[0].casefold()
            shutil.copyfile(file, Path(scratch, name))
        corpus = hs.load_corpus(scratch)
    in_train = {songs[name] for name in corpus["train"]["source"]}
    held_out = [songs[name] for split in ("validation", "test") for name in corpus[split]["source"]]
    leaked = sum(song in in_train for song in held_out)
    print(f"{corpus.num_rows}: {leaked} of {len(held_out)} held-out files have their song in train")


if __name__ == "__main__":
    main()
