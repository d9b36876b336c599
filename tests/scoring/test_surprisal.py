"""Surprisal against the logits themselves. Tokens are told apart by their names here, never by the grammar."""

import math
import re

import numpy as np
import pytest
import torch
from helpers import made_up_tunes, melody, read_abc, tiny_model

import hf_symbolic as hs
from hf_symbolic.encodings import ENCODINGS, Encoding

pytestmark = pytest.mark.filterwarnings("ignore:this model sees ahead")

# The names of the tokens that choose a pitch, or its first half.
PITCH_TOKENS = {
    "remi": r"pitch_\d+",
    "event1": r"pitch_\d+",
    "tstep1": r"pitch_\d+",
    "tstep2": r"pitch_\d+",
    "interval": r"(first|step)_.*",
    "abc": r"[=^][A-Ga-g][,']*",
    "form": r"(do|re|mi|fa|so|la|ti)[#b]?\d+",
}
(PLAIN,) = read_abc("X:1\nM:3/4\nL:1/8\nK:C\nC2 D E z G- | G2 (3ABc d>e | c4\n")
(REPEATED,) = read_abc(
    "X:1\nM:4/4\nL:1/8\nK:G\nD2|:G2AB c2BA|B2d2 d4|G2AB c2BA|1 F2A2 A2D2:|2 F2A2 G4|]\n"
    "|:g2fe d2B2|c2e2 e4-|e2dc B2z2|A2F2 G4:|\n"
)


def model_for(tokenizer, kind="transformer-xl", **more):
    torch.manual_seed(0)
    model = tiny_model(kind, tokenizer, **more)
    with torch.no_grad():  # far from uniform, so that a wrong position or a wrong set of tokens shows
        for weights in model.parameters():
            weights.add_(0.3 * torch.randn_like(weights))
    return model


def direct(model, tokenizer, tune):
    """Each predicted token's name and bits, and the probabilities that it was drawn from."""
    ids = torch.tensor(tokenizer.encode_melody(tune))
    with torch.no_grad():
        chances = model(input_ids=ids[None]).logits[0, :-1].double().softmax(-1).numpy()
    bits = -np.log2(chances[np.arange(len(chances)), ids[1:]])
    return tokenizer.convert_ids_to_tokens(ids[1:].tolist()), bits, chances


def choice(tokenizer, chances, chosen, among):
    """The bits and the entropy of one token among some."""
    shares = chances[tokenizer.convert_tokens_to_ids(among)]
    shares = shares / shares.sum()
    return np.array([-math.log2(shares[among.index(chosen)]), -(shares * np.log2(shares)).sum()])


def test_every_encoding_is_covered():
    built_in = {name for name in ENCODINGS if hs.MelodyTokenizer(name).is_built_in}
    assert built_in == set(PITCH_TOKENS)


@pytest.mark.parametrize("kind", ["transformer-xl", "lstm", "gpt2", "llama"])
@pytest.mark.parametrize("encoding", PITCH_TOKENS)
def test_bits_add_up_to_the_likelihood(encoding, kind):
    tokenizer = hs.MelodyTokenizer(encoding, resolution=2)
    model = model_for(tokenizer, kind)
    values = hs.surprisal(model, tokenizer, REPEATED)
    assert {len(column) for column in values.values()} == {len(REPEATED)}
    assert values["bits"].sum() == pytest.approx(direct(model, tokenizer, REPEATED)[1].sum(), rel=1e-5)
    assert values["bits"].mean() == pytest.approx(hs.bits_per_note(model, tokenizer, REPEATED), rel=1e-5)
    assert (values["pitch_bits"] + values["plan_bits"] <= values["bits"] + 1e-4).all()
    assert values["copied"].any() == (encoding in ("abc", "form"))


@pytest.mark.parametrize("encoding", PITCH_TOKENS)
def test_pitch_bits_and_entropy_agree_with_the_logits(encoding):
    tokenizer = hs.MelodyTokenizer(encoding, resolution=12)
    model = model_for(tokenizer)
    names, _, chances = direct(model, tokenizer, PLAIN)
    pitch_names = [name for name in tokenizer.get_vocab() if re.fullmatch(PITCH_TOKENS[encoding], name)]
    expected = []
    for index, name in enumerate(names):
        is_held = names[index - 1] == name if encoding == "tstep2" else names[index - 2 : index] == ["-", "|"]
        if name not in pitch_names or is_held:
            continue
        among = pitch_names
        if encoding == "tstep2":  # the sounding pitch would start no note
            among = [other for other in pitch_names if other != names[index - 1]]
        elif encoding == "interval" and not expected:
            among = [f"first_{pitch}" for pitch in range(128)]
        elif encoding == "interval":
            among = [f"step_{pitch - PLAIN.pitches[len(expected) - 1]:+}" for pitch in range(128)]
        expected.append(choice(tokenizer, chances[index], name, among))
    values = hs.surprisal(model, tokenizer, PLAIN)
    np.testing.assert_allclose(np.column_stack([values["pitch_bits"], values["entropy"]]), expected, atol=1e-4)


# The tokens of a crotchet, a rest, a note tied over the bar line and a last note, with / where the payer changes.
PAYERS = {
    "remi": "beats_2 unit_4 bar pos_0 pitch_60 dur_2 pos_2 rest dur_1 / pos_3 pitch_62 dur_1 bar pos_0 tie dur_1"
    " / pos_1 pitch_64 dur_2 </s>",
    "interval": "beats_2 unit_4 bar pos_0 first_60 dur_2 pos_2 rest dur_1 / pos_3 step_+2 dur_1 bar pos_0 tie dur_1"
    " / pos_1 step_+2 dur_2 </s>",
    "event1": "beats_2 unit_4 pitch_60 wait_2 off_60 wait_1 / pitch_62 wait_2 off_62 / pitch_64 wait_2 off_64 </s>",
    "tstep1": "beats_2 unit_4 pitch_60 hold rest / pitch_62 hold / pitch_64 hold </s>",
    "tstep2": "beats_2 unit_4 pitch_60 pitch_60 rest / pitch_62 pitch_62 / pitch_64 pitch_64 </s>",
    "abc": "beats_2 unit_4 =C 2 z / =D - | =D / =E 2 </s>",
    "form": "beats_2 unit_4 kind_unknown mode_major key_C left_2 part_A goal_mi bar_2 len_2 do5 beat_2 len_1 rest"
    " / re5 bar_1 tie / len_2 mi5 </s>",
}


@pytest.mark.parametrize("encoding", PITCH_TOKENS)
def test_each_note_pays_for_its_own_tokens(encoding):
    tune = melody([[0, 1, 60], [1.5, 1, 62], [2.5, 1, 64]], "2/4", key="C major")
    tokenizer = hs.MelodyTokenizer(encoding, resolution=2)
    model = model_for(tokenizer)
    names, bits, _ = direct(model, tokenizer, tune)
    groups = [group.split() for group in PAYERS[encoding].split(" / ")]
    assert names == [name for group in groups for name in group]
    expected = [part.sum() for part in np.split(bits, np.cumsum([len(group) for group in groups])[:-1])]
    values = hs.surprisal(model, tokenizer, tune)
    np.testing.assert_allclose(values["bits"], expected, atol=1e-4)
    plan = bits[2:9].sum() if encoding == "form" else 0
    np.testing.assert_allclose(values["plan_bits"], [plan, 0, 0], atol=1e-4)


@pytest.mark.parametrize(("encoding", "signs"), [("abc", [":|"]), ("form", ["left_4", "part_A", "again_4"])])
def test_copied_notes_share_the_bits_of_their_sign(encoding, signs):
    (tune,) = read_abc("X:1\nM:2/4\nL:1/4\nK:C\n|:CD|EF|GA|Bc:|\n")
    tokenizer = hs.MelodyTokenizer(encoding)
    model = model_for(tokenizer)
    names, bits, _ = direct(model, tokenizer, tune)
    assert names[-len(signs) - 1 : -1] == signs
    expected = np.full(8, bits[-len(signs) - 1 : -1].sum() / 8)
    expected[-1] += bits[-1]
    values = hs.surprisal(model, tokenizer, tune)
    assert values["copied"].tolist() == [False] * 8 + [True] * 8
    np.testing.assert_allclose(values["bits"][8:], expected, atol=1e-4)
    assert not values["pitch_bits"][8:].any()
    assert not values["entropy"][8:].any()


def test_class_and_octave_both_count_as_pitch():
    tokenizer = hs.MelodyTokenizer("remi", pitch="class-octave")
    model = model_for(tokenizer)
    names, _, chances = direct(model, tokenizer, melody([[0, 1, 69]]))
    index = names.index("p9")
    expected = choice(tokenizer, chances[index], "p9", [f"p{n}" for n in range(12)])
    expected += choice(tokenizer, chances[index + 1], "o5", [f"o{n}" for n in range(10)])  # A10 is past MIDI's range
    values = hs.surprisal(model, tokenizer, melody([[0, 1, 69]]))
    np.testing.assert_allclose([values["pitch_bits"][0], values["entropy"][0]], expected, atol=1e-4)


def test_a_tune_longer_than_the_context():
    tokenizer, (tune,) = hs.MelodyTokenizer("event1"), made_up_tunes(1)
    model = model_for(tokenizer, "gpt2", max_length=15)
    ids, limit = tokenizer.encode_melody(tune), model.config.max_position_embeddings
    bits = []
    for index in range(1, len(ids)):
        start = 0 if index < limit else index - limit // 2 - (index - limit) % (limit - limit // 2)
        with torch.no_grad():
            logits = model(input_ids=torch.tensor([ids[start:index]])).logits[0, -1]
        bits.append(-float(logits.log_softmax(-1)[ids[index]]) / math.log(2))
    expected = np.reshape(bits[2:-1], (-1, 3)).sum(1)  # a pitch, a wait and an off
    expected[[0, -1]] += sum(bits[:2]), bits[-1]
    np.testing.assert_allclose(hs.surprisal(model, tokenizer, tune)["bits"], expected, atol=1e-3)


def test_what_cannot_be_scored_note_for_note_is_told():
    tokenizer = hs.MelodyTokenizer("remi", resolution=1)
    model = model_for(tokenizer)
    with pytest.raises(hs.UserError, match="no notes"):
        hs.surprisal(model, tokenizer, melody([]))
    with pytest.raises(hs.UserError, match="one tune, not 2"):
        hs.surprisal(model, tokenizer, made_up_tunes(2))
    with pytest.warns(UserWarning, match="drops 1 of the 3 notes"):
        values = hs.surprisal(model, tokenizer, melody([[0, 0.25, 60], [0.25, 0.75, 62], [1, 1, 64]]))
    assert len(values["bits"]) == 2


def test_an_encoding_that_names_the_pitch_before_the_note_starts():
    class PitchAhead(Encoding):
        name = "pitch-ahead"

        def declare(self):
            self.add_pitches()
            self.add("length", {steps: f"len_{steps}" for steps in range(1, 97)})

        def write(self, melody):
            _, lengths, sounds, meters = self.spans(melody)
            lookup = self.vocabulary.lookup
            return self.read_across(meters, lookup("pitch", sounds), lookup("length", lengths))

        def initial_state(self):
            return None

        def allowed(self, state):
            return ("pitch", "meter", "end") if state is None else ("length",)

        def advance(self, state, kind, value):
            if kind == "length":
                return None, [("note", state), ("wait", value)]
            return (value, []) if kind == "pitch" else (None, [])

    try:
        tokenizer, tune = hs.MelodyTokenizer("pitch-ahead"), melody([[0, 1, 60], [1, 2, 62], [3, 1, 64]])
        model = model_for(tokenizer)
        names, bits, chances = direct(model, tokenizer, tune)
        values = hs.surprisal(model, tokenizer, tune)
    finally:
        del ENCODINGS["pitch-ahead"]
    assert names[4:6] == ["pitch_62", "len_48"]
    assert values["bits"][1] == pytest.approx(bits[4:6].sum(), abs=1e-4)
    expected = choice(tokenizer, chances[4], "pitch_62", [f"pitch_{pitch}" for pitch in range(128)])
    np.testing.assert_allclose([values["pitch_bits"][1], values["entropy"][1]], expected, atol=1e-4)


@pytest.mark.filterwarnings("error")
def test_to_the_listener_a_note_depends_on_earlier_notes_alone():
    listener = hs.load_checkpoint("listener")
    opening = "X:1\nM:2/4\nL:1/4\nK:C\nCE|GE|FD|"
    first, second = (hs.surprisal(*listener, opening + ending) for ending in ("C2|", "^F^G|A2|CE|GE|FD|B,2|"))
    for name in ("pitch_bits", "entropy"):
        np.testing.assert_allclose(first[name][:6], second[name][:6], atol=1e-4)


@pytest.mark.parametrize("encoding", ["form", "abc"])
def test_a_model_that_sees_ahead_is_said_to(encoding):
    tokenizer = hs.MelodyTokenizer(encoding)
    with pytest.warns(UserWarning, match="sees ahead"):
        hs.surprisal(model_for(tokenizer), tokenizer, PLAIN)
