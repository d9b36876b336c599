"""Encode and decode every melody of some corpora with every encoding, and count any that come back changed."""

import argparse
from typing import Any

from joblib import Parallel, delayed

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS, Settings, get_grammar
from hf_symbolic.formats.rows import iterate_melodies


def check(corpus: Any, name: str, resolution: int) -> str:
    grammar = get_grammar(name, Settings(resolution=resolution))
    same = refused = tokens = 0
    for split in corpus.values():
        for melody in iterate_melodies(split):
            try:
                ids = grammar.encoding.encode(melody).tolist()
            except hs.EncodingError:
                refused += 1
                continue
            same += grammar.decode(ids) == melody.quantize(resolution).melody
            tokens += len(ids)
    return f"{name}: {same:,} of {sum(corpus.num_rows.values()):,} the same, {refused} refused, {tokens:,} tokens"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--resolution", type=int, default=24)
    arguments = parser.parse_args()
    for source in arguments.corpora:
        corpus = hs.load_corpus(source)
        lines = Parallel(-1)(delayed(check)(corpus, name, arguments.resolution) for name in ENCODINGS)
        print(source, *lines, sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
