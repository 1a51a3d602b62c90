"""Each browser keeps a key that cannot be exported in its own way."""

from agenttrail.devices.invitations import invite
from support.terminals.control import ControlledRun
from support.world import eventually


def test_a_browser_pairs_and_after_a_reload_still_answers(tab, site):
    run = ControlledRun(site.world, site.server)
    run.ask("git push")
    tab.open(f"{site.server.url}/#pair={invite(site.world.data, 'phone')}")
    tab.see("Paired as phone")
    tab.reload()

    def is_answered():
        """A press is ignored while the page is still putting the button in its place."""
        press = "[...document.querySelectorAll('.options [aria-disabled=false]')].at(-1)?.click()"
        return run.asker.keys() or tab.driver.execute_script(press)

    assert eventually(is_answered) == "4"
    tab.see("Answered “No”", region="Answer asker")
