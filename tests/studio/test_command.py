import socket
import sys

from helpers import run_python

from hf_symbolic.cli import main


def test_without_gradio_the_package_works_and_the_command_says_what_to_install(monkeypatch, capsys):
    run_python("-c", "import sys, hf_symbolic.cli; assert not {'gradio', 'starlette'} & set(sys.modules)")
    monkeypatch.setitem(sys.modules, "gradio", None)
    assert main(["app", "runs/demo"]) == 2
    assert capsys.readouterr().err == "error: the studio needs Gradio: install it with pip install 'gradio>=6.34,<7'\n"


def test_a_taken_port_and_a_missing_run_get_a_sentence(capsys, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["app", str(tmp_path / "none"), "--port", str(taken.getsockname()[1])]) == 2
    assert "choose another with --port" in capsys.readouterr().err
    assert main(["app", str(tmp_path / "none"), "--port", "0"]) == 2
    assert "no such run folder" in capsys.readouterr().err
