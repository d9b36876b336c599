"""`push --space` through the real client, and then what was pushed, started as the Hub would start it."""

import re
import shutil
import sys
import tomllib

import pytest
from fake_hub import TOKEN, empty_hub
from helpers import ROOT, run_python
from huggingface_hub import SpaceCard
from studio_helpers import Musician, started

import hf_symbolic as hs
from hf_symbolic.cli import main

PUSH = """
import sys
sys.modules["gradio"] = None
from huggingface_hub import create_repo, upload_file, upload_folder
from hf_symbolic.cli import main
from hf_symbolic.studio.studio import Studio

assert main(["push", sys.argv[1], "studio", "--space"]) == 0
upload_file(path_or_fileobj=b"", path_in_repo="hf_symbolic/outdated.py", repo_id="me/studio", repo_type="space")
assert main(["push", sys.argv[1], "studio", "--space"]) == 0

upload_folder(repo_id=create_repo("me/model").repo_id, folder_path=sys.argv[1])
assert Studio.open("me/model").name == "me/model"
assert main(["push", "me/model", "me/open", "--space", "--public"]) == 0
"""


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pushing")
    shutil.copytree(ROOT / "tests/saved/1/transformer-xl", folder / "run")
    (folder / "run/my tune.abc").write_text("X:1\nT:Not for strangers\nK:C\nC|")
    with empty_hub(folder / "home") as hub:
        run_python("-c", PUSH, folder / "run", env=hub.env)
        hub.secrets = [str(folder), str(ROOT), sys.prefix, TOKEN, "Not for strangers"]
        yield hub


def test_a_space_is_private_and_holds_nothing_of_this_computer(hub):
    assert hub.private["space", "me/studio"]
    assert not hub.private["space", "me/open"]
    for repo in ("me/studio", "me/open"):
        files = hub.repos["space", repo]
        assert {name.split("/")[0] for name in files} == {
            "README.md",
            "app.py",
            "requirements.txt",
            "checkpoint",
            "hf_symbolic",
        }
        assert "hf_symbolic/outdated.py" not in files
        assert "hf_symbolic/formats/render/tunebook.typ" in files
        for secret in hub.secrets:
            assert not [name for name, data in files.items() if secret.encode() in data]


def test_a_space_asks_for_the_versions_that_are_tested(hub):
    files = hub.repos["space", "me/studio"]
    card = SpaceCard(files["README.md"].decode()).data
    assert (card.sdk, card.app_file, card.python_version) == ("gradio", "app.py", "{}.{}".format(*sys.version_info))
    assert f"gradio=={card.sdk_version}\n" in (ROOT / "requirements.txt").read_text()

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {re.split("[>=]", line)[0] for line in project["dependencies"] + project["optional-dependencies"]["app"]}
    lines = files["requirements.txt"].decode().split()
    assert {re.split("[>=]", line)[0] for line in lines} | {"gradio"} == needed
    assert all(re.fullmatch(r"[\w-]+[>=]=[\w.]+", line) for line in lines)


def test_a_checkpoint_that_a_space_could_not_open_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(hs.MelodyTokenizer, "is_built_in", False)
    assert main(["push", str(ROOT / "tests/saved/2/form"), "me/studio", "--space"]) == 2
    assert "cannot import the encoding" in capsys.readouterr().err


def test_what_was_pushed_starts_and_offers_only_what_its_checkpoint_can_do(hub, browser, tmp_path):
    space = tmp_path / "space"
    for name, data in hub.repos["space", "me/studio"].items():
        (space / name).parent.mkdir(parents=True, exist_ok=True)
        (space / name).write_bytes(data)
    with (space / "hf_symbolic/studio/interface/templates/heading.html").open("a") as heading:
        heading.write("<p>The pushed copy</p>")

    env = {"SYSTEM": "spaces", "SPACE_ID": "me/studio", "GRADIO_SERVER_PORT": "0", "GRADIO_SSR_MODE": "true"}
    with started("app.py", cwd=space, env=env) as address:
        musician = Musician(browser, address)
        page = musician.page
        assert page.get_by_text("The pushed copy").is_visible()
        assert page.get_by_text("me/studio").is_visible()
        assert page.locator("#new-kind, #new-chords").count() == 0
        musician.field("Key").fill("G major")
        musician.field("Form").fill("A")
        musician.field("Bars in each part").fill("4")
        musician.fix_seed()
        musician.press("new")
        assert {tune.pitches[-1] % 12 for tune in musician.downloads("new", "tune", "MIDI")} == {7}
        musician.go_to_own_tune()
        assert page.get_by_role("radio", name="Vary").count() == 1
        assert page.get_by_role("radio", name="Harmonise").count() == 0
        musician.leave()
