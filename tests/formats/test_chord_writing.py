import io
import re
import wave
from dataclasses import replace

import music21
import numpy as np
import pytest
import symusic
from helpers import melody
from hypothesis import given
from hypothesis import strategies as st
from strategies import melodies

import hf_symbolic as hs
from hf_symbolic.analysis.parts import find_form
from hf_symbolic.chord import BASES, CHANGES, Chord
from hf_symbolic.cli import main
from hf_symbolic.formats.render.accompaniment import accompany
from hf_symbolic.melody import QUARTER
from hf_symbolic.notation.layout import notate
from hf_symbolic.workflows.destination import destination

NAMES = ["C", "F#m7b5/A", "Bb7#9", "N.C.", "G7sus4", "Ebm(maj7)"]
SONG = melody(
    [[3, 1, 67], [4, 4, 72], [8, 2, 71], [12, 4, 72]],
    chords=[[4, "C"], [6, "F#m7b5/A"], [8, "G7b9"], [11, "N.C."], [12, "C69"]],
)
PLAIN = replace(SONG, chords=())


@pytest.mark.parametrize("format", ["abc", "musicxml"])
@given(tune=melodies(min_notes=1), placed=st.lists(st.tuples(st.integers(0, 200), st.sampled_from(NAMES)), max_size=9))
def test_chords_at_any_time_read_back(format, tune, placed):
    tune = replace(tune, chords=tuple(Chord.parse(name, step * QUARTER // 6) for step, name in placed))
    (back,) = hs.loads(hs.dumps(tune, format), format)
    assert (back, back.chords) == (tune, tune.chords)


@pytest.mark.parametrize("format", ["abc", "musicxml"])
def test_every_quality_reads_back(format):
    names = [f"Eb{base}({change})/G" for base in BASES for change in ("", *CHANGES)]
    tune = melody([[0, len(names), 60]], chords=list(enumerate(names)))
    assert hs.loads(hs.dumps(tune, format), format)[0].chords == tune.chords


def test_music21_reads_the_same_chords():
    score = music21.converter.parseData(hs.dumps(SONG, "musicxml"), format="musicxml").flatten()
    symbols = score.getElementsByClass("ChordSymbol")
    theirs = [(symbol.offset + 3, {pitch.pitchClass for pitch in symbol.pitches}) for symbol in symbols]
    assert theirs == [(chord.tick / QUARTER, chord.pitch_classes) for chord in SONG.chords]


def test_only_abc_divides_a_note_at_a_chord():
    assert '"C"c2- "F#m7b5/A"c2' in hs.dumps(SONG, "abc")
    assert "<tie" not in hs.dumps(SONG, "musicxml")


def test_bars_are_folded_only_if_their_chords_agree():
    notes = [[4 * bar, 4, pitch] for bar, pitch in enumerate([62, 66, 69, 62] * 2)]
    same, unlike = (melody(notes, chords=[[0, "D"], [16, again]]) for again in ("D", "Bm"))
    assert (len(notate(same).bars), len(notate(unlike).bars)) == (4, 8)
    assert str(find_form(unlike)) == "AA"


def test_a_note_is_spelt_as_its_chord_has_it():
    tune = melody([[0, 2, 71], [2, 2, 70]], key="Ab major", chords=[[0, "G7"]])
    assert '"G7"=B2' in hs.dumps(tune, "abc")
    assert "_c2" in hs.dumps(replace(tune, chords=()), "abc")


def test_svg_shows_each_chord_once_and_carries_the_font_of_its_signs():
    svg = hs.dumps(SONG, "svg")
    symbols = re.findall(r'class="harm">(.*?)</text>', svg, re.DOTALL)
    texts = [re.sub("[\ue000-\uf8ff]", "*", re.sub(r"<[^>]*>|\s", "", symbol)) for symbol in symbols]
    assert texts == ["C", "F*m7*5/A", "G7*9", "N.C.", "C69"]
    assert re.search(r"@font-face[^}]*Leipzig[^}]*base64", svg)


def test_the_accompaniment_plays_each_chord_under_the_melody():
    notes = accompany(SONG)
    assert sorted({onset // QUARTER for onset, _, _ in notes}) == [4, 5, 6, 7, 8, 9, 10, 12, 13, 14, 15]
    for beat in (4, 5, 6, 8, 10, 15):
        chord = SONG.chord_at(beat * QUARTER)
        sounding = [pitch for onset, end, pitch in notes if onset <= beat * QUARTER < end]
        assert min(sounding) % 12 == chord.bass_class
        assert {pitch % 12 for pitch in sounding} <= chord.pitch_classes
        assert 4 <= len(sounding) <= 5
        assert max(sounding) < 71


def test_a_jig_is_accompanied_on_its_dotted_beats():
    jig = melody([[0, 3, 62]], "6/8", chords=[[0, "D"]])
    assert sorted({onset / QUARTER for onset, _, _ in accompany(jig)}) == [0, 1.5]
    assert max(pitch for _, _, pitch in accompany(jig)) < 62


def test_midi_has_a_quieter_second_track_only_when_asked():
    assert len(symusic.Score.from_midi(hs.dumps(SONG, "mid")).tracks) == 1
    data = hs.dumps(SONG, "mid", accompaniment=True)
    tune, backing = symusic.Score.from_midi(data).tracks
    assert (backing.name, len(backing.notes)) == ("Accompaniment", len(accompany(SONG)))
    assert backing.notes[0].velocity < tune.notes[0].velocity
    assert hs.loads(data, "mid") == [SONG]


def test_wav_sounds_the_chord_only_when_asked():
    def level_of_e(accompaniment):
        tune = melody([[0, 2, 72]], chords=[[0, "C"]])
        with wave.open(io.BytesIO(hs.dumps(tune, "wav", accompaniment=accompaniment))) as file:
            second = np.frombuffer(file.readframes(file.getframerate()), "<i2")
        return np.abs(np.fft.rfft(second))[328:333].max()

    assert level_of_e(True) > 50 * level_of_e(False)


@pytest.mark.parametrize(("tune", "name", "message"), [(PLAIN, "t.mid", "no chords"), (SONG, "t.abc", "MIDI and WAV")])
def test_an_impossible_accompaniment_is_refused(tune, name, message, tmp_path):
    with pytest.raises(hs.UserError, match=message):
        hs.write(tune, tmp_path / name, accompaniment=True)
    assert not list(tmp_path.iterdir())


def tracks(folder):
    return [len(symusic.Score(file).tracks) for file in sorted(folder.glob("*.mid"))]


def test_convert_accompanies_the_tunes_that_have_chords(tmp_path, capsys):
    hs.write([PLAIN, SONG], tmp_path / "both.abc")
    hs.write(PLAIN, tmp_path / "plain.abc")
    assert main(f"convert {tmp_path}/both.abc --out {tmp_path}/both --accompaniment".split()) == 0
    assert tracks(tmp_path / "both") == [1, 2]
    assert "no accompaniment: both.abc, tune 1" in capsys.readouterr().out
    assert main(f"convert {tmp_path}/plain.abc --out {tmp_path}/plain --accompaniment".split()) != 0
    assert "has chords" in capsys.readouterr().err
    assert tracks(tmp_path / "plain") == []


def test_a_destination_keeps_melodies_that_it_cannot_accompany(tmp_path):
    with destination(tmp_path / "song.mid", 1, "abc", accompaniment=True) as save:
        save(SONG)
    with pytest.raises(hs.UserError, match="no melody has"), destination(tmp_path / "out", 1, "mid", True) as save:
        save(PLAIN)
    assert (tracks(tmp_path), tracks(tmp_path / "out")) == ([2], [1])
