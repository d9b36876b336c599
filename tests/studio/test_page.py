"""The `app` command, used through a real browser. One server serves every test."""

import json
import sysconfig
from http.client import HTTPConnection
from itertools import pairwise
from pathlib import Path
from urllib.request import urlopen

import pytest
import torch
from browsers import run_in_firefox
from helpers import melody, tiny_model
from playwright.sync_api import expect
from studio_helpers import JIG, Musician, started

import hf_symbolic as hs
from hf_symbolic.models.loading import save_checkpoint

TUNE = hs.loads(JIG, "abc")[0]
SECRET = "X:1\nT:Secret\nK:C\nCDEF|"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The server's working folder, which is also its folder for temporary files."""
    home = tmp_path_factory.mktemp("studio")
    torch.manual_seed(0)
    tokenizer = hs.MelodyTokenizer("form", resolution=2, chords=True)
    model = tiny_model("transformer-xl", tokenizer)
    model.config.repertoire = {"kinds": ["jig", "reel"], "modes": ["dorian", "major"], "meters": ["4/4", "6/8"]}
    save_checkpoint(model, tokenizer, home / "run")
    (home / "secret.abc").write_text(SECRET)
    return home


@pytest.fixture(scope="module")
def server(home):
    env = {"GRADIO_SERVER_NAME": "0.0.0.0", "GRADIO_ALLOWED_PATHS": str(home), "GRADIO_ROOT_PATH": "/elsewhere"}
    switches = ("SHARE", "ANALYTICS_ENABLED", "SSR_MODE", "MCP_SERVER", "VIBE_MODE", "RUN_HISTORY")
    env |= {f"GRADIO_{switch}": "True" for switch in switches} | {"TMPDIR": str(home), "HF_HUB_OFFLINE": "0"}
    env |= {"HF_HUB_DISABLE_TELEMETRY": "0"}
    command = Path(sysconfig.get_path("scripts"), "hf-symbolic")
    with started(command, "app", home / "run", "--port", "0", cwd=home, env=env) as server:
        yield server


@pytest.fixture
def visit(browser, server):
    musicians = []

    def visit(**how):
        musicians.append(Musician(browser, server, **how))
        return musicians[-1]

    yield visit
    for musician in musicians:
        musician.leave()


def ask_for_short_tunes(musician, kind, key):
    musician.pick("Type", kind)
    musician.field("Key").fill(key)
    musician.field("Form").fill("A")
    musician.field("Bars in each part").fill("4")
    musician.fix_seed()


def test_new_tunes_are_as_asked_and_can_be_heard_and_worked_on(visit):
    musician = visit()
    ask_for_short_tunes(musician, "jig", "E dorian")
    musician.field("Lowest note").fill("C4")
    musician.field("Highest note").fill("B5")
    musician.field("Chords").fill("Em | D | Em D | Em")
    musician.press("new")
    tunes = musician.downloads("new", "jig", "ABC")
    for tune in tunes:
        assert (str(tune.key), str(tune.meter), tune.kind, tune.bars) == ("E dorian", "6/8", "jig", 4)
        assert 60 <= tune.pitches.min() <= tune.pitches.max() <= 83
        assert tune.pitches[-1] % 12 == 4
        assert [str(chord) for chord in tune.chords][:4] == ["Em", "D", "Em", "D"]
    assert musician.downloads("new", "jig", "MusicXML") == tunes

    musician.page.locator("#new-results .hfs-play").first.click()
    musician.page.wait_for_function("tones.some(tone => tone.type === 'triangle')")
    assert musician.page.evaluate("tones.find(tone => tone.type === 'triangle').pitch") == tunes[0].pitches[0]
    musician.page.get_by_role("button", name="Work on").nth(1).click()
    assert musician.downloads("own", "your", "ABC", count=1, place="sheet") == [tunes[1]]


@pytest.mark.parametrize("width", [1280, 390])
def test_a_tune_stops_when_its_tab_is_left(visit, width):
    musician = visit(width=width)
    musician.go_to_own_tune()
    musician.paste("X:1\nM:4/4\nL:1\nQ:1/4=20\nK:C\nC|D|E|F|G|A|B|c|")
    button = musician.page.locator("#own-sheet .hfs-play")
    button.click()
    expect(button).to_have_text("Stop")
    musician.page.get_by_role("tab", name="New tunes").click()
    expect(musician.page.locator(".hfs-lit")).to_have_count(0, timeout=10_000)
    musician.go_to_own_tune()
    expect(button).to_have_text("Play", timeout=10_000)


def test_firefox_writes_plays_and_downloads(server, tmp_path):
    script = """
        const until = async (what, find) => {
            for (let tries = 0; !find(); tries++) {
                if (tries > 600) throw Error(`no ${what} in: ${document.body.innerText}`);
                await new Promise((done) => setTimeout(done, 100));
            }
            return find();
        };
        const element = (selector) => until(selector, () => document.querySelector(selector));
        for (const [field, value] of [["form", "A"], ["part_bars", "2"]]) {
            const box = await element(`#new-${field} input`);
            box.value = value;
            box.dispatchEvent(new Event("input", { bubbles: true }));
        }
        (await element("#new-go button")).click();
        await element("#new-results .hfs-note");
        (await element("#new-results .hfs-play")).click();
        await until("tone", () => lit.length && tones.some((tone) => tone.type === "triangle"));
        const save = await element("#new-results [data-format=abc]");
        save.dataset.file = "saved.abc";
        save.click();
        return { tones };
    """
    html = urlopen(server).read().decode().replace(server, "")  # so that the page asks the test's proxy
    heard = run_in_firefox(html, script, tmp_path, downloads=["saved.abc"], upstream=server)
    (tune,) = hs.read(tmp_path / "saved.abc")
    assert next(tone["pitch"] for tone in heard["tones"] if tone["type"] == "triangle") == tune.pitches[0]


def bars_that_differ(tune, other):
    return [bar for bar in range(tune.bars) if tune.cut(bar, bar + 1) != other.cut(bar, bar + 1)]


def test_each_job_on_a_pasted_tune_on_a_dark_phone(visit):
    musician = visit(width=390, scheme="dark")
    page = musician.page
    musician.go_to_own_tune()
    musician.field("paste ABC").fill(JIG)
    musician.fix_seed()
    musician.pick("How many", "2")
    tempo = page.get_by_label("Tempo of")
    assert tempo.evaluate("box => box.scrollWidth <= box.clientWidth")
    expect(tempo).to_have_css("background-color", "rgba(0, 0, 0, 0)")

    musician.field("Bars to keep").fill("2")
    musician.field("Bars in all").fill("4")
    musician.press("own")
    for tune in musician.downloads("own", "continued", "MIDI", count=2):
        assert (tune.cut(0, 3), tune.bars) == (TUNE.cut(0, 3), 5)

    musician.choose_job("Rewrite bars")
    page.get_by_role("checkbox", name="Bar 9", exact=True).click()
    expect(musician.field("Bars to rewrite")).to_have_value("9")
    musician.field("Bars to rewrite").fill("9, 2")
    expect(page.get_by_role("checkbox", checked=True)).to_have_text(["2", "9"])
    boxes = [bar.bounding_box() for bar in page.locator(".studio-narrow .studio-staff").all()]
    assert len(boxes) == 10
    assert min(min(box["width"], box["height"]) for box in boxes) >= 44
    for box, then in pairwise(boxes):
        assert box["x"] + box["width"] <= then["x"] + 1 or box["y"] + box["height"] <= then["y"] + 1
    musician.press("own")
    for tune in musician.downloads("own", "rewritten", "ABC", count=2):
        assert bars_that_differ(TUNE, tune) == [2, 10, 16]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert (
        page.locator("#own-results .hfs-card").first.evaluate("e => getComputedStyle(e).color") == "rgb(230, 234, 240)"
    )

    musician.choose_job("Vary")
    musician.press("own")
    for tune in musician.downloads("own", "varied", "MusicXML", count=2):
        assert 0 < len(bars_that_differ(TUNE, tune)) < 8

    musician.choose_job("Harmonise")
    musician.press("own")
    first, second = musician.downloads("own", "harmonised", "ABC", count=2)
    assert first.without_chords() == second.without_chords() == TUNE
    assert first.chords
    assert first.chords != second.chords

    musician.choose_job("New pitches")
    musician.press("own")
    for tune in musician.downloads("own", "new-pitches", "ABC", count=2):
        assert tune.onsets.tolist() == TUNE.onsets.tolist()
        assert tune.pitches.tolist() != TUNE.pitches.tolist()

    musician.choose_job("Transpose")
    musician.field("New key").fill("F")
    musician.press("own")
    expect(page.locator("#own-results .hfs-card")).to_have_count(1)
    assert musician.downloads("own", "transposed", "ABC", count=1) == [TUNE.transpose(3)]
    with page.expect_download() as saving:
        page.get_by_role("button", name="Download as PDF").click()
    assert (saving.value.suggested_filename, saving.value.path().read_bytes()[:4]) == ("transposed.pdf", b"%PDF")


def test_uploads_are_read_and_their_text_stays_text(visit, home):
    musician = visit()
    page = musician.page
    musician.go_to_own_tune()
    stored = set(home.rglob("*"))
    for number, suffix in enumerate(("mid", "musicxml", "mxl")):
        tune = TUNE.transpose(number).titled(f"As {suffix}")
        data = hs.dumps(tune, suffix)
        musician.upload(f"jig.{suffix}", data.encode() if isinstance(data, str) else data)
        expect(page.locator("#own-sheet")).to_contain_text(tune.title)
        assert musician.downloads("own", "your", "MIDI", count=1, place="sheet") == [tune]

    kern = "!!!OTL: As Humdrum\n**kern\n*M2/4\n=1\n4c\n4e\n=2\n2g\n==\n*-\n"
    drop = """(zone, text) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], "dropped.krn"));
        zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
    }"""
    page.locator(".studio-file").evaluate(drop, kern)
    expect(page.locator("#own-sheet")).to_contain_text("As Humdrum")
    assert musician.downloads("own", "your", "MIDI", count=1, place="sheet")[0].pitches.tolist() == [60, 64, 67]

    title = "<img src=x onerror=alert(1)> {{7*7}} ${7*7} **Sí** </script>"
    book = JIG + "\n" + JIG.replace("The Made-up Jig", title)
    musician.upload("<b>book.abc", book.encode("windows-1252"))
    page.get_by_label("From that file").select_option(label=f"Tune 2: {title}")
    expect(page.locator("#own-sheet .hfs-caption b")).to_have_text(title)
    musician.choose_job("Rewrite bars")
    expect(page.locator(".studio-picker > b")).to_have_text(title)
    musician.field("Bars to rewrite").fill("3")
    musician.fix_seed()
    musician.press("own")
    expect(page.locator("#own-results .hfs-caption b")).to_have_text([title] * 4)

    musician.upload("huge.mid", bytes(9 * 2**20))
    expect(page.get_by_role("alert")).to_have_text("The file is larger than the limit of 2 MB.")
    assert list(musician.mistakes()) == ["own-file"]
    expect(page.get_by_label("From that file")).to_have_value("2")
    assert title in musician.field("paste ABC").input_value()
    assert set(home.rglob("*")) == stored


def test_a_mistake_stands_beside_its_input_and_loses_nothing(visit):
    musician = visit()
    page = musician.page
    ask_for_short_tunes(musician, "reel", "D major")
    musician.press("new")
    musician.field("Key").fill("<i>H</i>")
    musician.press("new")
    expect(page.locator("#new-key [role=alert]")).to_have_text(
        "'<i>H</i>' is not a key such as 'D major' or 'F# dorian'."
    )
    musician.field("Key").fill("D")
    musician.field("Chords").fill("secret.abc")
    musician.press("new")
    expect(page.get_by_role("alert")).to_have_text("Bar 1: 'secret.abc' is not a chord such as Am7, Bb/D or N.C.")
    assert list(musician.mistakes()) == ["new-chords"]
    expect(page.locator("#new-results .hfs-card")).to_have_count(4)

    musician.go_to_own_tune()
    musician.field("paste ABC").fill("K:D\n" + "DEFG|" * 5000)
    expect(page.locator("#own-tune [role=alert]")).to_have_text("This is longer than the limit of 20,000 characters.")


def test_two_musicians_at_once_each_get_their_own(visit):
    asked = {visit(): ("jig", "G major"), visit(obeys_policy=True): ("reel", "A dorian")}
    for musician, (kind, key) in asked.items():
        ask_for_short_tunes(musician, kind, key)
    for musician in asked:
        musician.page.locator("#new-go button").evaluate("button => setTimeout(() => button.click(), 200)")
    for musician, (kind, key) in asked.items():
        assert {(tune.kind, str(tune.key)) for tune in musician.downloads("new", kind, "ABC")} == {(kind, key)}


def request(server, path, body=None, **headers):
    connection = HTTPConnection(server.removeprefix("http://"), timeout=60)
    headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Content-Type": "application/json"}
    connection.request("GET" if body is None else "POST", path, body, headers)
    response = connection.getresponse()
    return response.status, response.read().decode(errors="replace")


def test_it_serves_only_its_own_page(server, home):
    status, page = request(server, "/")
    assert status == 200
    assert str(home) not in page
    for file in (home / "secret.abc", home / "run/config.json", "secret.abc"):
        for route in ("/gradio_api/file=", "/gradio_api/file/", "/", "/static/", f"/assets{'/..' * 12}/", "/svelte/"):
            assert request(server, f"{route}{file}")[0] in (403, 404)
    for path in ("/gradio_api/deep_link?session_hash=a", "/gradio_api/runs", "/monitoring", "/docs"):
        assert request(server, path)[0] == 404
    assert request(server, "/gradio_api/upload", "")[0] == 404
    assert request(server, "/", Host="another.invalid")[0] == 400


def test_requests_that_the_page_would_not_send_are_refused(server, home):
    events = {each["api_name"]: each["id"] for each in json.loads(request(server, "/config")[1])["dependencies"]}

    def show(text, **headers):
        body = json.dumps({"fn_index": events["show"], "data": [text, "Vary"]})
        return request(server, "/gradio_api/run/predict", body, **headers)

    assert "Untold" in show(hs.dumps(melody([[0, 4, 60]], title="Untold"), "abc"))[1]
    for path in (str(home / "secret.abc"), f"{server}/config"):
        assert show({"path": path, "meta": {"_type": "gradio.FileData"}})[0] == 404
    assert show(JIG, Sec_Fetch_Site="cross-site")[0] == 404
    assert show(JIG, Content_Length=str(5 * 2**20))[0] == 413
