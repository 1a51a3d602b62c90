"""How the tests and the benchmarks find Chromium and start it."""

import os
import shutil

# The address bar's popups are pages of their own, which cost each new window most of a second of CPU.
_ADDRESS_BAR = ["WebUIOmniboxPopup", "WebUIOmniboxAimPopup"]
# Our flag replaces Playwright's, so it repeats the features that would use the network or show a stale frame.
_UNWANTED = ["AimEnabled", "HttpsUpgrades", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints"]
_UNWANTED += ["PaintHolding", "PreconnectToSearch"]
# A spare renderer starts at a low priority, which in a user namespace it cannot leave when it is given a page.
_UNWANTED += ["SpareRendererForSitePerProcess"]


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


def launch(playwright, program, home):
    flags = ["--disable-background-networking", f"--disable-features={','.join(_ADDRESS_BAR + _UNWANTED)}"]
    flags.append("--host-resolver-rules=MAP *.test 127.0.0.1")  # Such a name is not a secure context, as loopback is.
    environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
    return playwright.chromium.launch(executable_path=program, env=environment, args=flags)
