"""Pieces of MusicXML for tests to put together."""

from hf_symbolic.formats.musicxml import parse_musicxml


def note(step, duration=4, more=""):
    return f"<note><pitch><step>{step}</step><octave>4</octave></pitch><duration>{duration}</duration>{more}</note>"


def repeat(direction, location, more=""):
    return f'<barline location="{location}"><repeat direction="{direction}" {more}/></barline>'


def backup(duration):
    return f"<backup><duration>{duration}</duration></backup>"


def read(*bars, divisions=1, beats=4, attributes=""):
    time = f"<time><beats>{beats}</beats><beat-type>4</beat-type></time>"
    opening = f"<attributes><divisions>{divisions}</divisions>{time}{attributes}</attributes>"
    measures = "</measure><measure>".join(bars)
    part = f'<part id="P"><measure>{opening}{measures}</measure></part>'
    return parse_musicxml(f"<score-partwise>{part}</score-partwise>".encode())


def harmony(root, kind="major", more="", text=None):
    alter = {"#": 1, "b": -1}.get(root[1:], 0)
    printed = "" if text is None else f' text="{text}"'
    root = f"<root><root-step>{root[0]}</root-step><root-alter>{alter}</root-alter></root>"
    return f"<harmony>{root}<kind{printed}>{kind}</kind>{more}</harmony>"


def degree(value, alter=0, action="add"):
    parts = f"<degree-value>{value}</degree-value><degree-alter>{alter}</degree-alter>"
    return f"<degree>{parts}<degree-type>{action}</degree-type></degree>"
