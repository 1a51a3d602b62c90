"""What our plugin hears in Kilo, whose events are OpenCode's."""

from functools import partial

from agenttrail_shippers.harnesses.kilo import HARNESS
from agenttrail_shippers.harnesses.opencode import hooks

read_hook = partial(hooks.read_hook, harness=HARNESS.name)
