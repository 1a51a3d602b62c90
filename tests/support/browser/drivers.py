"""Start Firefox and WebKit under WebDriver, each with a new profile in a scratch home.

Each driver is named by its path, so Selenium never starts its manager, which downloads drivers and sends statistics.
"""

import os
import subprocess
from contextlib import contextmanager

from selenium import webdriver

from support.browser.tab import Tab
from support.tools import tool


@contextmanager
def _desktop(home):
    """Start a display, and yield the environment for a browser on it."""
    environment = {"HOME": str(home), "TMPDIR": str(home), "PATH": os.environ["PATH"], "TZ": "UTC", "LANG": "C.UTF-8"}
    # It gets only an abstract socket. A file in /tmp/.X11-unix would replace that of the machine's own display.
    closed = ["-nolisten", "tcp", "-nolisten", "unix"]
    command = [tool("Xvfb"), "-displayfd", "1", "-screen", "0", "1600x1200x24", *closed]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield environment | {"DISPLAY": f":{int(server.stdout.readline())}"}
        finally:
            server.terminate()


@contextmanager
def firefox(home):
    """Its driver reports uncaught errors and blocked content from the start of each load."""
    options = webdriver.FirefoxOptions()
    options.binary_location = tool("firefox-esr")
    options.enable_bidi = True
    with _desktop(home) as environment:
        service = webdriver.FirefoxService(tool("geckodriver"), env=environment)
        with webdriver.Firefox(options, service) as driver:
            tab = Tab(driver)
            driver.script.add_javascript_error_handler(lambda entry: tab.troubles.append(entry.text))
            yield tab


class _ListeningTab(Tab):
    """WebKit's driver reports no errors, so the page collects them. It misses those that come before it has loaded."""

    _LISTEN = """
        if (window.troubles) return;
        window.troubles = [];
        addEventListener("error", (event) => troubles.push(event.message ?? `${event.target.outerHTML} failed`), true);
        addEventListener("unhandledrejection", (event) => troubles.push(String(event.reason)));
        addEventListener("securitypolicyviolation", (event) => troubles.push(`blocked ${event.blockedURI}`));
    """

    def collect_troubles(self):
        self.troubles += self.driver.execute_script("return window.troubles?.splice(0) ?? []")
        return self.troubles

    @contextmanager
    def loading(self):
        self.collect_troubles()
        yield
        self.driver.execute_script(self._LISTEN)


@contextmanager
def webkit(home):
    with _desktop(home) as environment:
        service = webdriver.WebKitGTKService(tool("WebKitWebDriver"), env=environment)
        with webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service) as driver:
            yield _ListeningTab(driver)
