"""Pair a browser and answer from it, as a person does."""

import re

from playwright.sync_api import expect

from support.world import PATIENCE_S


def pairing_link(world, name="phone", **variables):
    return world.run("pair", "--name", name, **variables).stdout.splitlines()[0]


def pair(page, world, name="phone", **variables):
    """Leave the page on the wall, signed in and able to answer."""
    page.goto(pairing_link(world, name, **variables))
    expect(page.get_by_text(f"Paired as {name}")).to_be_visible(timeout=PATIENCE_S * 1000)


def answering(page, agent=None):
    """Return the part of a card or a panel that answers this agent, or the only agent."""
    return page.get_by_role("region", name=f"Answer {agent}" if agent else re.compile("^Answer "), exact=True)


def press(region, name):
    """Press a button. If it moved at that very moment, the page ignores the press, and a person would press again."""
    button, ignored = region.get_by_role("button", name=name, exact=True), region.get_by_text("only just changed")
    button.click()
    while ignored.count():
        button.click()
