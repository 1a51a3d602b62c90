"""Kilo's database. Its tables and its keys are OpenCode's."""

from agenttrail_shippers.harnesses.kilo import HARNESS
from agenttrail_shippers.harnesses.opencode.logs import OpenCode


class Kilo(OpenCode):
    name = HARNESS.name
    program = HARNESS.command
    database_variable = "KILO_DB"
