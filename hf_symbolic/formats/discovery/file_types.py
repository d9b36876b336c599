"""Telling music from other files, where the suffix does not say."""

import re

MIDI_START = b"MThd"
# Music as notes, and archives that may hold some, for which there is no reader.
_OTHER_NOTATIONS = (
    *(".mscz", ".mscx", ".mei", ".ly", ".sib", ".mus", ".musx", ".dorico", ".cap", ".capx", ".nwc", ".nwctxt"),
    *(".enc", ".gp", ".gp3", ".gp4", ".gp5", ".gpx", ".ptb", ".tef", ".mxml", ".kern", ".hum", ".smf", ".esac"),
)
_OTHER_ARCHIVES = (".tar", ".tgz", ".tbz2", ".txz", ".7z", ".rar")
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst")
UNREAD_SUFFIXES = (*_OTHER_NOTATIONS, *_OTHER_ARCHIVES, *COMPRESSIONS)

_ABC_FIELD = re.compile(
    r"""^[ \t]*(?:
        X:[ \t]*\d+[ \t]*(?:%|$)
      | [ML]:[ \t]*\d+/\d+[ \t]*(?:%|$)
      | K:[ \t]*(?:[A-G][#b]?[ ]?(?i:m|(?:maj|min|dor|mix|phr|lyd|loc|aeo|ion)[a-z]*)?|none|H[Pp])[ \t]*(?:%|$|\w+=)
    )""",
    re.MULTILINE | re.VERBOSE,
)
_LINE_OF_NOTES = re.compile(r"^[-A-Ga-gz\d/,'^_=<>()\[\]{}~.:| ]+$", re.MULTILINE)
_XML_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)
_XML_ELEMENT = re.compile(r"<(?:[\w.-]+:)?([A-Za-z_][\w.-]*)[\s/>]")
_MUSIC_ROOTS = ("score-partwise", "score-timewise", "mei", "museScore")


def suffix_of_content(data: bytes) -> str:
    """The suffix that a file with this content would have. Text in no other format is taken for ABC."""
    if data.startswith((MIDI_START, b"RIFF")):
        return ".mid"
    if data.startswith(b"PK\x03\x04"):
        return ".mxl"
    text = ascii_part(data).lstrip()
    if text.startswith("<"):
        return ".musicxml"
    return ".krn" if re.search(r"(?:^|[\t\r\n])\*\*kern\s", text) else ".abc"


def ascii_part(data: bytes) -> str:
    """Enough of a text to recognise it by, whether it is UTF-8, Latin-1 or UTF-16."""
    return data.replace(b"\0", b"").decode("ascii", errors="ignore")


def looks_like_abc(text: str) -> bool:
    """It has a field that only a tune has, or a line of notes between bar lines."""
    text = text.replace("\r", "\n").replace("\u00a0", " ")
    if _ABC_FIELD.search(text):
        return True
    lines = (match[0] for match in _LINE_OF_NOTES.finditer(text))
    return any(line.count("|") >= 2 and len(re.findall("[A-Ga-g]", line)) >= 8 for line in lines)


def may_be_music_xml(xml: str) -> bool:
    """False only when the root element shows that it is something else."""
    root = _XML_ELEMENT.search(_XML_COMMENT.sub("", xml))
    return root is None or root[1] in _MUSIC_ROOTS
