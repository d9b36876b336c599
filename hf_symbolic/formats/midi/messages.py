"""The track chunks of a MIDI file, and the bytes of one as columns of messages."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import ReadError
from ...melody import Ints

HEADER_BYTES = 14
DAMAGED = "the file is truncated or damaged: download or export it again"
NOTE_OFF, NOTE_ON, CONTROL, PROGRAM, PRESSURE, SYSTEM = 0x80, 0x90, 0xB0, 0xC0, 0xD0, 0xF0
SYSEX, SYSEX_CONTINUED, META = 0xF0, 0xF7, 0xFF
# The kinds of meta event.
TEXT, COPYRIGHT, NAME, LYRIC, MARKER, END_OF_TRACK, TEMPO, METER, KEY = 1, 2, 3, 5, 6, 0x2F, 0x51, 0x58, 0x59
_TOP_BIT, _SEVEN_BITS = 0x80, 0x7F
_SYSTEM_DATA_BYTES = {0xF1: 1, 0xF2: 2, 0xF3: 1}
_LONGEST_NUMBER_BYTES = 4
# Nearly every event is regular: a delay, perhaps the status of a message with two data bytes, and those bytes.
_REGULAR_EVENTS = re.compile(rb"(?:[\x80-\xff]{0,3}[\x00-\x7f][\x80-\xbf\xe0-\xef]?[\x00-\x7f][\x00-\x7f]){1,1000}")


class Messages(NamedTuple):
    """A row for each event, with its time in the file's own ticks. A data byte that it lacks is 0."""

    times: Ints
    statuses: Ints
    firsts: Ints  # the key, the controller or the program
    seconds: Ints  # the velocity or the controller's value

    def where(self, chosen: NDArray[np.bool_]) -> "Messages":
        rows = np.flatnonzero(chosen)
        return Messages(*(column[rows] for column in self))


class Word(NamedTuple):
    kind: int  # of meta event
    time: int
    text: bytes


def track_chunks(data: bytes) -> Iterator[bytes]:
    """The events of as many tracks as the header counts. Chunks of other kinds are skipped."""
    remaining, position = int.from_bytes(data[10:12], "big"), HEADER_BYTES
    while remaining:
        start = position + 8
        end = start + int.from_bytes(data[position + 4 : start], "big")
        if end > len(data):
            raise ReadError(DAMAGED)
        if data.startswith(b"MTrk", position):
            yield data[start:end]
            remaining -= 1
        position = end


def read_messages(chunk: bytes) -> tuple[Messages, list[Word]]:
    try:
        stream, placed_words = _made_regular(chunk)
    except IndexError as error:
        raise ReadError(DAMAGED) from error
    data = np.frombuffer(stream, dtype=np.uint8)
    # Each event now has three bytes without the top bit: the last of its delay, and its two of data.
    delay_ends, firsts, seconds = np.flatnonzero(data < _TOP_BIT).reshape(-1, 3).T
    delay_bytes = delay_ends - np.append(-1, seconds)[:-1]
    delays = data[delay_ends].astype(np.int64)
    for back in range(1, _LONGEST_NUMBER_BYTES):
        longer = np.flatnonzero(delay_bytes > back)
        delays[longer] += (data[delay_ends[longer] - back] & _SEVEN_BITS).astype(np.int64) << 7 * back
    times = np.cumsum(delays)

    # An event with no status has that of the last message on a channel.
    stated = data[firsts - 1].astype(np.int64)
    is_on_channel = (stated >= NOTE_OFF) & (stated < SYSTEM)
    running = stated[np.maximum.accumulate(np.where(is_on_channel, np.arange(len(stated)), 0))]
    statuses = np.where(stated >= NOTE_OFF, stated, running)
    word_times = times[seconds.searchsorted([place for place, _, _ in placed_words])].tolist()
    words = [Word(kind, time, text) for (_, kind, text), time in zip(placed_words, word_times, strict=True)]
    return Messages(times, statuses, data[firsts].astype(np.int64), data[seconds].astype(np.int64)), words


def _made_regular(chunk: bytes) -> tuple[bytearray, list[tuple[int, int, bytes]]]:
    """The chunk with two data bytes of seven bits in every event; and each word's place there, kind and text."""
    stream = bytearray()
    words = []
    position, data_bytes = 0, 2  # of a message with the running status
    while position < len(chunk):
        if data_bytes == 2 and (regular := _REGULAR_EVENTS.match(chunk, position)):
            stream += regular[0]
            position = regular.end()
            continue
        _, delay_end = read_number(chunk, position)
        stream += chunk[position:delay_end]
        stream[-1] &= _SEVEN_BITS
        position, status = delay_end, chunk[delay_end]
        if status >= NOTE_OFF:
            stream.append(status)
            position += 1
        if status < SYSTEM:
            if status >= NOTE_OFF:
                data_bytes = 1 if status & 0xF0 in (PROGRAM, PRESSURE) else 2
            first, second = chunk[position], chunk[position + 1] if data_bytes == 2 else 0
            stream += bytes([min(first, _SEVEN_BITS), min(second, _SEVEN_BITS)])
            position += data_bytes
            continue

        stream += bytes(2)
        if status == META:
            kind = chunk[position]
            if kind == END_OF_TRACK:
                break
            length, position = read_number(chunk, position + 1)
            if kind in (LYRIC, TEXT):
                words.append((len(stream) - 1, kind, chunk[position : position + length]))
        elif status in (SYSEX, SYSEX_CONTINUED):
            length, position = read_number(chunk, position)
        else:
            length = _SYSTEM_DATA_BYTES.get(status, 0)
        position += length
    return stream, words


def read_number(chunk: bytes, position: int) -> tuple[int, int]:
    """A number of up to four bytes, seven bits in each, and the position after it."""
    if chunk[position] < _TOP_BIT:  # as most are
        return chunk[position], position + 1
    number = 0
    for last in range(position, position + _LONGEST_NUMBER_BYTES):
        number = number << 7 | chunk[last] & _SEVEN_BITS
        if chunk[last] < _TOP_BIT:
            break
    return number, last + 1
