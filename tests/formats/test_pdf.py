"""PDF tunebooks, as poppler reads them."""

import shutil
import subprocess
from random import Random

import pytest
from helpers import melody

import hf_symbolic as hs

pytestmark = pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler-utils is not installed")
TUNE = 'X:1\nT:{}\nC:Trad.\nM:4/4\nL:1/4\nK:D\n"F#m7b5"DEFG|"Bb"ABcd|]\nW:A last verse\n'


def pages(tunes):
    text = subprocess.run(["pdftotext", "-", "-"], input=hs.dumps(tunes, "pdf"), capture_output=True, check=True)
    return text.stdout.decode().split("\f")[:-1]


def test_several_tunes_share_a_page_and_their_text_stays_text():
    titles = ['#panic("x") *Ré*', "Калинка", "Third"]
    (page,) = pages(hs.read([TUNE.format(title) for title in titles]))
    assert all(title in page for title in titles)
    assert [page.count(text) for text in ("Trad.", "A last verse", "m7", "\uea66")] == [3, 3, 3, 3]  # the sharp sign


def test_a_book_has_contents_and_only_a_long_tune_is_split():
    long_tune = melody([[time / 2, 0.5, pitch] for time, pitch in enumerate(Random(0).choices(range(60, 80), k=640))])
    contents, *music = pages([*hs.read([TUNE.format(f"Short {number}") for number in range(11)]), long_tune])
    assert "Tune 12" in contents
    assert all(page.count("Short") == page.count("A last verse") for page in music)
    assert "Tune 12" in "".join(music[:-1])
