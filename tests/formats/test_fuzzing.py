"""Seeded damage to good files must give melodies or `ReadError`. FUZZ_CASES sets how many for each format."""

import os
import random
import re
from pathlib import Path

import pytest

import hf_symbolic as hs
from hf_symbolic.formats import scan_files
from hf_symbolic.formats.discovery.search import File

CASES = Path(__file__).parents[1] / "cases"
NUMBERS = [b"0", b"-1", b"", b"0.5", b"1e400", b"nan", b"999999999", b"9" * 5000, b"7", b"1/0", "²".encode()]
SIGNS = b"| :| |: :: [1 [2 |1-999 (3 (0 (9:0: > <<< - [ ] { } & Z0 Z9 /0 // ^^ ,,,,,, \\\n \nV:2\n \nP:A\n".split(b" ")
SIGNS += [b"\nP:(AB)9\n", b"[M:0/0]", b"[L:1/0]", b"[K:]", b"[M:none]", b'"', b"!", b"\x00", b"\xff"]
KERN = (
    b"!!!OTL: Air\n**kern\t**kern\n*>[A,A]\t*>[A,A]\n*>A\t*>A\n*k[f#]\t*k[f#]\n*e:\t*e:\n*M3/4\t*M3/4\n"
    b"4G\t[4.d 4.b\n=1\t=1\n*\t*^\n2C\t3%2d]\t2B\n*\t*v\t*v\n4r\t8qf#\n=:|!\t=:|!\n*-\t*-\n"
)


def damage(data, others, rng):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(data) + 1)
        stop = start + rng.choice([0, 1, 1, 3, 40])
        pattern = rng.choice([rb"\d+", rb"\d+", rb"<([\w-]+)[^<>]*>[^<>]*</\1>|<[^<>]*/>", None])
        donor = rng.choice(others)
        if pattern and (spots := list(re.finditer(pattern, data))):
            start, stop = rng.choice(spots).span()
            donated = [match[0] for match in re.finditer(pattern, donor)]
            new = rng.choice(NUMBERS if pattern == rb"\d+" else [b"", data[start:stop] * 2, *donated])
        else:
            offset = rng.randrange(len(donor) + 1)
            new = rng.choice([b"", rng.choice(SIGNS), rng.choice(SIGNS), rng.randbytes(1), donor[offset : offset + 20]])
        data = data[:start] + new + data[stop:]
    return data


@pytest.mark.parametrize("suffixes", [(".abc",), (".xml", ".musicxml"), (".mid",), (".krn",)])
def test_damaged_files_give_a_melody_or_a_reason(suffixes):
    originals = [file.read_bytes() for file in sorted(CASES.rglob("*")) if file.suffix in suffixes]
    originals = originals or [KERN]
    cases = int(os.environ.get("FUZZ_CASES", "1500"))
    read = 0
    for seed in range(cases):
        rng = random.Random(seed)
        data = damage(rng.choice(originals), originals, rng)
        for outcome in scan_files([File(f"{seed}{suffixes[0]}", data.__bytes__)]):
            assert isinstance(outcome.melody, hs.Melody) or outcome.reason
            read += outcome.melody is not None
    assert 0.02 * cases < read < 0.98 * cases
