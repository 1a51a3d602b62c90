"""The files of a spool, and the entries in its segments."""

import struct

FORMAT = 1
RULES = 2  # The version of the rules by which output becomes lines and frames. See `screen/playback.py`.
FOLDER = "spool"
HEADER = "header.json"
WRITER_LOCK = "writer.lock"
SEGMENT_SUFFIX = ".seg"
CAP_BYTES = 128 * 2**20
SEGMENT_BYTES = 2**20
SEGMENT_S = 30

# An entry is this head, then its payload.
HEAD = struct.Struct("<cdI")  # Kind, Unix time by the recording's `Clock`, payload length.
START = b"s"  # JSON: `offset` and `size`.
# These three hold output. A terminal has added a carriage return to each newline, and a pipe has not.
TERMINAL = b"o"
PIPED_OUT = b"1"
PIPED_ERR = b"2"
RESIZE = b"r"  # JSON: [columns, rows].
TICK = b"t"  # Time passed with no output. With these, a reader needs no clock of its own.
EXIT = b"x"  # JSON: the exit status, or minus the signal.
TYPED = b"k"  # A person typed. It has no payload, and one entry may stand for several keys.
INPUT = b"i"  # How the program takes input during a pause in its output: one byte for the mode, and one for the reader.
ACTION = b"a"  # JSON: a `notes.SpooledAction`, which says what a paired device wrote.

# The modes.
LINES = b"l"
HIDDEN = b"h"  # Lines that are not echoed, as for a password.
KEYS = b"k"
# The readers.
BLOCKED = b"b"  # A process is blocked in a read of the terminal.
BUSY = b"n"  # No process can be waiting for input.
UNKNOWN = b"?"


def segment_name(number: int) -> str:
    return f"{number:010}{SEGMENT_SUFFIX}"
