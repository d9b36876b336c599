"""Every Python example runs. `runs/demo` and `runs/chords` stand for small runs."""

import re
import shlex

import pytest
from helpers import ROOT

from hf_symbolic.cli.arguments import build_parser
from hf_symbolic.cli.recipe_flags import recipe_from
from hf_symbolic.encodings import ENCODINGS

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("metrics/*/README.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
def test_python_examples_run(page, run, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs").mkdir()
    (tmp_path / "runs" / "demo").symlink_to(run)
    if "runs/chords" in "".join(blocks(page, "python")):
        (tmp_path / "runs" / "chords").symlink_to(request.getfixturevalue("chord_run"))
    try:
        exec(compile("\n".join(blocks(page, "python")), name(page), "exec"), {"__name__": "example"})
    finally:
        ENCODINGS.pop("length-first", None)


def test_commands_parse():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    # A reader's own encoding is not here to import, so a built-in one stands in for it.
    lines = [re.sub(r"\b\w+:[A-Z]\w+", "remi", line) for line in lines]
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("hf-symbolic")]
    assert len(commands) > 10
    for command in commands:
        arguments, arguments.training_flags = build_parser().parse_known_args(command)
        assert recipe_from(arguments) if "preset" in arguments else not arguments.training_flags


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
