"""A stand-in for Claude Code's interface, which shows what a test tells it to and logs each key that it reads.

Usage: asker.py FOLDER. Orders are lines of JSON in the pipe FOLDER/orders, each with some of `STATE`'s keys. The log
is FOLDER/keys.
"""

import json
import os
import select
import sys
import time
import tty

RULE = "─" * 78
POINTER = "\N{HEAVY RIGHT-POINTING ANGLE QUOTATION MARK ORNAMENT}"
DOWN = "\x1b[B"
OPTIONS = ["Yes", "Yes, and always allow this", "Yes, and switch to auto mode", "No"]
STATE = {
    "asks": None,  # The command that it asks about.
    "points_at": None,  # If it is set, the options have no numbers, and are chosen with arrows and Enter.
    "works": False,
    "shows": None,  # Any other screen.
    "draft": "",
    "pastes": True,
    "breaks_line": False,  # It takes the next Enter for a part of the paste.
    "reads": True,
    "ignores": False,  # It reads keys, and does nothing with them.
    "spins_s": None,
    "after_key": {},  # An order that it follows at the next key.
    "exits": False,
}


def rows(state):
    if state["shows"] is not None:
        return [state["shows"]]
    if state["asks"]:
        labels = (
            [f"{index}. {label}" for index, label in enumerate(OPTIONS, 1)] if state["points_at"] is None else OPTIONS
        )
        options = [f" {POINTER if at == (state['points_at'] or 0) else ' '} {label}" for at, label in enumerate(labels)]
        return [RULE, " Bash command", f"   {state['asks']}", " Do you want to proceed?", *options, " esc to cancel"]
    draft = state["draft"].replace("\n", "\r\n  ") if len(state["draft"]) < 200 else "[Pasted text #1]"
    hint = "esc to interrupt" if state["works"] else "? for shortcuts"
    return ["✻ Working…" if state["works"] else "", RULE, f"{POINTER} {draft}\x1b[7m \x1b[m", RULE, f"  {hint}"]


def draw(state):
    text = f"\x1b[?2004{'h' if state['pastes'] else 'l'}\x1b[H\x1b[J\r\n\r\n" + "\r\n".join(rows(state)) + "\r\n"
    os.write(1, text.encode())


def take(state, keys):
    if state["after_key"]:
        state |= {"after_key": {}} | state["after_key"]
    elif state["asks"] and DOWN in keys:
        state["points_at"] += keys.count(DOWN)
    elif state["asks"] or state["works"]:
        state |= {"asks": None, "works": bool(state["asks"])}
    elif keys == "\x03":
        state["draft"] = ""
    elif keys == "\r" and state["breaks_line"]:
        state |= {"draft": state["draft"] + "\n", "breaks_line": False}
    elif keys == "\r":
        state |= {"draft": "", "works": True}
    else:
        state["draft"] += keys.replace("\x1b[200~", "").replace("\x1b[201~", "")


def main(folder):
    tty.setraw(0)
    state, orders, unfinished = dict(STATE), os.open(f"{folder}/orders", os.O_RDWR), b""
    log = os.open(f"{folder}/keys", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(1, b"\x1b[?25l")
    draw(state)
    while not state["exits"]:
        ready = select.select([orders, *([0] if state["reads"] else [])], [], [], state["spins_s"])[0]
        if 0 in ready:  # This comes first, so an order to listen again holds only for later keys.
            keys = os.read(0, 2**16).decode()
            entry = {"at": time.time(), "keys": keys, "asked": state["asks"], "ignored": state["ignores"]}
            os.write(log, json.dumps(entry).encode() + b"\n")
            if not (state["ignores"] or keys == "\x1b[I"):
                take(state, keys)
                draw(state)
        elif ready:
            *lines, unfinished = (unfinished + os.read(orders, 2**16)).split(b"\n")
            for line in lines:
                state |= json.loads(line)
                draw(state)
        else:
            os.write(1, f"\x1b7\x1b[H{time.time():.3f}\x1b8".encode())


if __name__ == "__main__":
    main(sys.argv[1])
