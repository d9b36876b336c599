"""A page travels with its melody, and never gives wrong music."""

import json
import pickle
import random
from dataclasses import replace
from pathlib import Path

import pytest

import hf_symbolic as hs
from hf_symbolic.melody import QUARTER, Meter
from hf_symbolic.page import PART_ORDER, Page

SAVED = Path(__file__).parents[1] / "saved"
SONG = hs.read(SAVED / "3/tunes.abc")[0]
pytestmark = pytest.mark.filterwarnings("ignore:bars of the wrong length")


def abc(music, key="C"):
    return hs.loads(f"X:1\nT:Tune\nM:4/4\nL:1/4\nK:{key}\n{music}", "abc")[0]


def texts(page, kind):
    return [each.text for each in page.markings if each.kind == kind]


def times(page, kind):
    return [each.tick / QUARTER for each in page.markings if each.kind == kind]


def test_a_page_comes_back_from_a_dict_json_and_a_pickle():
    assert len(SONG.written.bars) == 7
    for back in (hs.Melody.from_dict(json.loads(json.dumps(SONG.to_dict()))), pickle.loads(pickle.dumps(SONG))):
        assert (back, back.written) == (SONG, SONG.written)


@pytest.mark.parametrize(
    "page",
    [
        "{",
        "[]",
        5,
        "[[],[[[],1,null]],[],0,[]]",
        '[[],[],[[0,"grace","H9",8,60]],0,[]]',
        '[[],[],[[0,"key","X",0,0]],0,[]]',
    ],
)
def test_a_damaged_page_is_refused(page):
    with pytest.raises(hs.UserError, match='"page" is damaged'):
        hs.Melody.from_dict(SONG.to_dict() | {"page": page})


def test_a_page_changes_no_id_and_no_equality():
    tokenizer = hs.MelodyTokenizer("form")
    assert SONG.without_page() == SONG
    assert SONG.without_page().written == Page()
    assert tokenizer.encode_melody(SONG) == tokenizer.encode_melody(SONG.without_page())


def test_a_corpus_of_format_version_3_opens_with_its_pages_and_styles():
    corpus = hs.load_corpus(SAVED / "3/corpus")
    song = next(tune for split in corpus.values() for tune in hs.to_melodies(split) if tune.title == SONG.title)
    assert (song, song.style) == (SONG, "lied")
    assert song.written.texts("composer") == ["Nobody"]
    assert [bar.jumps for bar in song.written.bars] == [(), (), (), (), ("Fine",), (), ("D.C.",)]
    assert " ".join(texts(song.written_out, "syllable")).startswith("The day_ is o- ver now, the night_ is com- ing")
    assert texts(song.written, "grace") + texts(song.written, "key") == ["G5", "F major"]


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_corpus_opens_with_no_pages(version):
    tunes = hs.to_melodies(hs.load_corpus(SAVED / f"{version}/corpus")["train"])
    assert tunes
    assert {(tune.page, tune.style) for tune in tunes} == {(None, None)}


def test_a_corpus_keeps_pages_when_it_is_moved_to_the_white_keys():
    corpus = hs.load_corpus(SAVED / "3/tunes.abc", white_keys=True)
    song = next(tune for split in corpus.values() for tune in hs.to_melodies(split) if tune.title == SONG.title)
    assert song.written == SONG.transpose(-2).written


def test_transposing_spells_each_key_by_itself():
    tune = abc('"E"{f}E2 ^A2|[K:Ab]"Eb7"=A2 {d}e2|', key="E").transpose(1)
    page = tune.written
    assert (str(tune.key), texts(page, "key"), list(map(str, tune.chords))) == ("F major", ["A major"], ["F", "E7"])
    assert (texts(page, "spelling"), texts(page, "grace")) == (["B4", "A#4"], ["G5", "D5"])


def test_a_repeat_sings_the_next_verse_and_a_jump_restates_the_key():
    tune = abc('|:C4"Fine":|[K:G]D4"D.C."|]\nw:one more\nw:two')
    assert texts(tune.written_out, "syllable") == ["one", "two", "more", "two"]
    assert list(zip(times(tune.written_out, "key"), texts(tune.written_out, "key"), strict=True)) == [
        (8, "G major"),
        (12, "C major"),
    ]
    assert tune.syllable_ticks == [0, 4 * QUARTER, 8 * QUARTER, 12 * QUARTER]


def test_more_verses_than_passes_are_all_kept_at_each_pass():
    assert texts(abc("|:C4:|\nw:a\nw:b\nw:c").written_out, "syllable") == list("abcabc")


def test_a_cut_keeps_the_bars_unless_it_divides_a_repeat():
    tune = abc('[Q:"Slow"]z4|[K:G]|:(C4|D4):|~E4|]')
    assert [bar.plays for bar in tune.trim().written.bars] == [0, 2, 0]
    assert [each.kind for each in tune.trim().written.markings[:2]] == ["tempo", "key"]
    half = tune.cut(2).written
    assert (half.bars, times(half, "slur-start"), times(half, "slur-stop")) == ((), [4], [8])
    assert (texts(half, "key"), times(half, "decoration")) == (["G major"], [12])


def test_an_order_of_parts_goes_with_the_bars():
    tune = hs.loads("X:1\nP:ABA\nL:1\nK:C\nP:A\nC|\nP:B\nD|]", "abc")[0]
    assert tune.written.texts(PART_ORDER) == ["ABA"]
    assert tune.cut(0, 2).written.texts(PART_ORDER) == []
    assert replace(tune, page=tune.page._replace(bars=())).written.texts(PART_ORDER) == []


def test_markings_follow_their_notes_onto_a_grid():
    assert times(abc("(3CD.E F2").quantize(4).melody.written, "decoration") == [1.25]


def test_a_marking_goes_with_its_note():
    tune = abc("{g}C !p!~D (^E F)")
    changed = replace(tune, pitches=[61, 62, 65, 67]).written
    assert [each.kind for each in changed.markings] == ["dynamic", "decoration", "spelling"]


def test_new_notes_take_over_words_slurs_and_dynamics_but_not_grace_notes():
    tune = abc("{g}C2 ~D2|({a}^F2 !p!~G HA)|\nw:a b c d e")
    quarters = [0, 2, 4, 6, 6.5, 7, 8]
    edges = [round(quarter * QUARTER) for quarter in quarters]
    page = tune.with_notes(edges[:-1], edges[1:], [60, 62, 64, 65, 67, 71]).written
    assert page.between(0, 4 * QUARTER) == tune.written.between(0, 4 * QUARTER)
    assert times(page, "syllable") == [0, 2, 4, 6, 7]
    others = [each.text or each.kind for each in page.between(4 * QUARTER, 8 * QUARTER) if each.kind != "syllable"]
    assert others == ["slur-start", "p", "fermata", "slur-stop"]


def test_chords_keep_a_repeat_only_if_they_sound_alike_each_time():
    tune = abc("|:C4|D4:|")
    assert replace(tune, chords=(hs.Chord.parse("C"),)).written.bars
    assert not replace(tune, chords=(hs.Chord.parse("C"), hs.Chord.parse("G", 12 * QUARTER))).written.bars


def _changed_at_random(tune, draw):
    onsets, ends, pitches = tune.onsets.tolist(), tune.ends.tolist(), tune.pitches.tolist()
    index = draw.randrange(len(tune))
    match draw.randrange(7):
        case 0:
            pitches[index] = pitches[index - 1]
        case 1 if index:
            ends[index - 1] = ends[index]
            del onsets[index], ends[index], pitches[index]
        case 2:
            return replace(tune, chords=(*tune.chords, hs.Chord.parse("Bb7", onsets[index])))
        case 3:
            return replace(tune, meters=(Meter(*draw.choice([(3, 4), (2, 2), (8, 4)])),))
        case 4:
            return tune.cut(draw.randrange(2), tune.bars - draw.randrange(2)) if tune.bars > 3 else tune
        case 5:
            onsets, ends, pitches = [*onsets, tune.end], [*ends, tune.end + QUARTER], [*pitches, 70]
        case _:
            return tune.transpose(draw.randint(-6, 6))
    if draw.random() < 0.5:
        return tune.with_notes(onsets, ends, pitches)
    return replace(tune, onsets=onsets, ends=ends, pitches=pitches)


@pytest.mark.parametrize("format", ["abc", "musicxml"])
def test_no_change_to_a_melody_makes_its_page_write_other_music(format):
    draw = random.Random(0)
    tunes = [SONG, abc('|:"C"C2 E2-|1E2 G2:|2E2 C2|]'), abc("!segno!C4|D2 D2!coda!|E4!D.S.!||!coda!F4|]")]
    kept_bars = 0
    for _ in range(90):
        tune = draw.choice(tunes)
        for _ in range(draw.randint(1, 2)):
            tune = _changed_at_random(tune, draw)
        kept_bars += bool(tune.written.bars)
        back, plain = (hs.loads(hs.dumps(each, format), format)[0] for each in (tune, tune.without_page()))
        assert back.without_chords() == plain.without_chords()
        assert all(str(back.chord_at(tick)) == str(plain.chord_at(tick)) for tick in back.onsets.tolist())
    assert 10 < kept_bars < 80
