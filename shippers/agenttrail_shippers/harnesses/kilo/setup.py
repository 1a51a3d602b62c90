"""Kilo takes OpenCode's plugin."""

from agenttrail_shippers.harnesses.kilo import HARNESS
from agenttrail_shippers.harnesses.opencode.setup import setup_of

SETUP = setup_of(HARNESS)
