from dataclasses import replace

import pytest
from helpers import made_up_lead_sheets, made_up_tunes
from transformers import AutoTokenizer

import hf_symbolic as hs

STYLES = ["hymn", "sea shanty"]


def words(tokenizer, melody):
    return tokenizer.convert_ids_to_tokens(tokenizer.encode_melody(melody))


@pytest.mark.parametrize("meter", [None, "4/4"])
def test_a_style_is_one_more_token_and_comes_back(meter):
    sheet = replace(made_up_lead_sheets(1)[0], style="sea shanty")
    plain = hs.MelodyTokenizer("form", chords=True, meter=meter)
    styled = hs.MelodyTokenizer("form", chords=True, meter=meter, styles=STYLES)
    start, sign, *rest = words(plain, sheet)
    assert words(styled, sheet) == [start, sign, "style_sea_shanty", *rest]
    back = styled.decode_melody(styled.encode_melody(sheet))
    assert back.style == "sea shanty"
    assert back.pitches.tolist() == sheet.pitches.tolist()
    assert hs.Melody.from_dict(sheet.to_dict()).style == "sea shanty"


@pytest.mark.parametrize("style", [None, "polka"])
def test_any_other_style_is_the_default_or_unknown(style):
    tune = replace(made_up_tunes(1)[0], style=style)
    tokenizer = hs.MelodyTokenizer("form", styles=STYLES)
    assert words(tokenizer, tune)[1] == "style_unknown"
    assert tokenizer.decode_melody(tokenizer.encode_melody(tune)).style is None
    assert words(hs.MelodyTokenizer("form", styles=STYLES, default_style="hymn"), tune)[1] == "style_hymn"


def test_styles_are_saved(tmp_path):
    tokenizer = hs.MelodyTokenizer("form", styles=STYLES, default_style="hymn")
    tokenizer.save_pretrained(tmp_path)
    assert AutoTokenizer.from_pretrained(tmp_path).settings == tokenizer.settings


@pytest.mark.parametrize(
    ("encoding", "settings", "cause"),
    [
        ("remi", {"styles": STYLES}, "no style tokens"),
        ("form", {"styles": "hymn"}, "list of names"),
        ("form", {"styles": ["a b", "a_b"]}, "must differ"),
        ("form", {"styles": ["unknown"]}, "must differ"),
        ("form", {"styles": STYLES, "default_style": "lied"}, "not among"),
    ],
)
def test_bad_styles_are_refused(encoding, settings, cause):
    with pytest.raises(hs.UserError, match=cause):
        hs.MelodyTokenizer(encoding, **settings)
