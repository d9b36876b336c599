"""A MIDI file as a `Performance`.

symusic reads each track chunk. Where that loses something, the chunk is read again by `messages`, which is slower.
"""

import re
from contextlib import suppress

import symusic

from ...errors import ReadError
from ...melody import QUARTER
from ...transcription.played import Performance, PlayedTrack
from ..discovery.loading import MEGABYTE, check_size
from .events import DRUM_CHANNEL, channels_with_keys, played_channel
from .lyrics import lyrics_of_words, may_have_lyrics
from .messages import (
    DAMAGED,
    HEADER_BYTES,
    META,
    NOTE_OFF,
    NOTE_ON,
    Word,
    read_messages,
    read_number,
    track_chunks,
)
from .scores import clock_of, listed, name_of, performance_of, played_track
from .writer import LONGEST_WAIT_TICKS

MAX_MIDI_BYTES = 16 * MEGABYTE
# A whole system-exclusive message, a delta time, then a data byte where a status byte must be.
_STATUS_MISSING_AFTER_SYSEX = re.compile(rb"\xf0([\x01-\x7f])([\x00-\x7f]{0,126}\xf7)[\x80-\xff]{0,3}[\x00-\x7f]{2}")

# symusic drops a note that is never let go. So that it shows, a chunk is given an ending that waits
# as long as MIDI can, and then lets go of every key.
_END_OF_TRACK, _EMPTY_TEXT = b"\xff\x2f\x00", b"\xff\x01\x00"
_LONGEST_WAIT = b"\xff\xff\xff\x7f"
_EVERY_KEY = b"\x00".join(bytes([pitch, 0]) for pitch in range(128))
_LET_GO = {NOTE_ON + channel: bytes([0, NOTE_OFF + channel]) + _EVERY_KEY for channel in range(16)}


def parse_midi(data: bytes) -> Performance:
    data = _checked(data)
    chunks = list(track_chunks(data))
    songs, lyrics = [], []
    tracks: list[PlayedTrack] = []
    drums: list[PlayedTrack] = []
    for index, chunk in enumerate(chunks):
        song = _parse_chunk(data[:HEADER_BYTES], chunk)
        songs.append(song)
        clock = clock_of(song)
        pieces = [piece for piece in listed(song.tracks) if piece.note_num()]
        may_have_words = may_have_lyrics(chunk)
        if not pieces and not may_have_words:
            continue
        if len(pieces) == 1 and chunk.endswith(_END_OF_TRACK) and not may_have_words:
            track = played_track(pieces[0], clock)
            if not _is_left_sounding(track, clock):
                (drums if pieces[0].is_drum else tracks).append(track)
                continue

        messages, words = read_messages(chunk)
        lyrics += lyrics_of_words(words, clock)
        channels = channels_with_keys(messages)
        # The first chunk's name is the song's title, unless that chunk is one instrument's.
        is_title = index == 0 and len(channels) > 1
        name = name_of(pieces[0]) if pieces and not is_title else ""
        for channel in channels:
            if played := played_channel(messages, channel, name, clock):
                (drums if channel == DRUM_CHANNEL else tracks).append(played)
    if not songs:
        raise ReadError("no pitched notes")
    return performance_of(songs, tracks, drums, lyrics, _opening_texts(chunks[0]))


def _opening_texts(chunk: bytes) -> list[Word]:
    """The meta events that open a track, such as its name and a copyright notice."""
    texts, position = [], 0
    with suppress(IndexError):
        while chunk[position] == 0 and chunk[position + 1] == META:
            length, start = read_number(chunk, position + 3)
            texts.append(Word(chunk[position + 2], 0, chunk[start : start + length]))
            position = start + length
    return texts


def _checked(data: bytes) -> bytes:
    """The file from its header on, if it is one that can be read."""
    check_size(len(data), MAX_MIDI_BYTES)
    # RIFF and MacBinary put a short wrapper in front.
    start = data.find(b"MThd", 0, 256)
    if start < 0:
        raise ReadError("this is not a MIDI file: export the music as MIDI, MusicXML or ABC")
    data = data[start:]
    if len(data) < HEADER_BYTES:
        raise ReadError(DAMAGED)
    if data[12] >= 0x80:
        raise ReadError("it counts seconds, not beats (SMPTE time division): export it again in beats")
    # After running status that follows a system-exclusive message, symusic would silently lose the rest of the track.
    if any(match[1][0] == len(match[2]) for match in _STATUS_MISSING_AFTER_SYSEX.finditer(data)):
        raise ReadError(
            "it breaks the MIDI standard, and notes would be lost: open it in a music program and save it again"
        )
    return data


def _parse_chunk(header: bytes, chunk: bytes) -> symusic.Score:
    """The chunk as a song of its own, in which whatever is left sounding ends after the longest wait."""
    let_go = b"".join([events for note_on, events in _LET_GO.items() if note_on in chunk])
    if let_go:
        if chunk.endswith(_END_OF_TRACK):
            chunk = chunk.removesuffix(_END_OF_TRACK) + _EMPTY_TEXT
        chunk += _LONGEST_WAIT + _EMPTY_TEXT + let_go + b"\x00" + _END_OF_TRACK
    one_track_header = header[:10] + b"\x00\x01" + header[12:]
    try:
        return symusic.Score.from_midi(
            one_track_header + b"MTrk" + len(chunk).to_bytes(4, "big") + chunk, sanitize_data=True
        )
    except (RuntimeError, ValueError) as error:
        raise ReadError(DAMAGED) from error


def _is_left_sounding(track: PlayedTrack, clock: int) -> bool:
    return int(track.ends[track.ends.argmax()]) >= LONGEST_WAIT_TICKS * QUARTER // clock
