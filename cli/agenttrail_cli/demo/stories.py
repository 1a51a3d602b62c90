"""What the simulated agents do."""

from agenttrail_cli.demo.steps import Ask, Delegate, Edit, FollowUp, Mark, Plan, Run, Story, Think

_REFUNDS = ("Reproduce the wrong refund", "Fix the rounding", "Repair the stored refunds")
_AUDIT = Story(
    "billing",
    "Find every place that turns an amount of money into a float.",
    (
        Run("", "rg -n 'float\\(' src", "src/refunds.py:31:    return int(float(amount) * 100)", 2),
        Run(
            "", "rg -n 'to_cents' src", "src/refunds.py:30:def to_cents(amount):\nsrc/api.py:88:    to_cents(total)", 2
        ),
    ),
    "There is one, in `to_cents`. Only the refund endpoint calls it.",
)
# It ends in a long wait for permission.
WAITING = Story(
    "billing",
    "Some refunds are one cent short. Find the cause and fix it.",
    (
        Think("A missing cent suggests that a float is truncated. A failing test should come first."),
        Plan(_REFUNDS, 0),
        Run(
            "I'll reproduce it first.",
            "pytest -q tests/test_refunds.py",
            "FAILED test_refund_of_19_99\nE   assert 1998 == 1999\n1 failed, 23 passed in 13.80s",
            14,
            1,
        ),
        Mark("Reproduced: 19.99 becomes 1998"),
        Delegate("Audit uses of float", _AUDIT),
        Plan(_REFUNDS, 1),
        Edit(
            '`float("19.99") * 100` is just under 1999, and `int` cuts it off.',
            "src/refunds.py",
            "    return int(float(amount) * 100)",
            "    return int(Decimal(amount) * 100)",
        ),
        Run("", "pytest -q", "NameError: name 'Decimal' is not defined\n9 failed, 303 passed in 17.90s", 18, 1),
        Edit("I forgot the import.", "src/refunds.py", "import logging", "import logging\nfrom decimal import Decimal"),
        Run("Now the whole suite.", "make test", "312 passed in 17.70s", 18, ask=Ask(9)),
        Mark("All green"),
        Run(
            "",
            "git commit -am 'Convert refunds to cents exactly' && gh pr create --fill",
            "[fix/refund-rounding 7c41e9a] Convert refunds to cents exactly\n"
            " 1 file changed, 2 insertions(+), 1 deletion(-)\nhttps://example.com/simulated/shop/pull/482",
        ),
        FollowUp(
            "Fixed. `to_cents` went through a **float**.\n\n- It now uses `Decimal`\n- All 312 tests pass",
            25,
            "Good. Repair the refunds that were already stored wrong.",
        ),
        Plan(_REFUNDS, 2),
        Run("", "./scripts/repair-refunds --env production", "41 refunds changed", ask=Ask(16, approved=False)),
        Mark("Refused a run on production"),
        Think("Production was refused. A dry run on staging shows what would change, and harms nothing."),
        Run("Staging first, then.", "./scripts/repair-refunds --env staging --dry-run", "41 refunds would change", 8),
        Run("", "./scripts/repair-refunds --env staging", "41 refunds changed", 6, ask=Ask(600)),
        Plan(_REFUNDS, 3),
    ),
    "41 refunds are repaired on staging. Production is untouched.",
)
_MIGRATE = Run("Trying again.", "make migrate", "error: connection to db:5432 refused", 5, 2)
LOOPING = Story(
    "accounts",
    "Apply the pending database migrations.",
    (
        Plan(("Apply the migrations", "Check the schema"), 0),
        # Another worktree of this repository has an edit to the same line, so the two sessions collide.
        Edit(
            "The migration renames a column, so the code has to follow.",
            "src/refunds.py",
            "    return int(float(amount) * 100)",
            "    return int(float(amount_due) * 100)",
        ),
        Run("", "pytest -q | tail -2", "FAILED tests/test_refunds.py::test_stored\n1 failed, 311 passed in 1.90s", 2),
        _MIGRATE._replace(say="Applying them."),
        *[_MIGRATE] * 60,
    ),
    "The database does not answer, so nothing was applied.",
)
STALLING = Story(
    "infra",
    "Rebuild the base image.",
    (Run("", "docker build -t base .", "ERROR: no answer", 1500, 1, Ask(240)), Mark("The registry was down")),
    "The build hung on the registry, and timed out.",
)
DYING = Story(
    "search", "Reindex all attachments.", (Run("", "make reindex", "Read 81,000 of 2,400,000", 200),), "", "dies"
)

# Any harness can play these.
STORIES = (
    Story(
        "checkout",
        "Orders of several items are undercharged. Find out why and fix it.",
        (
            Run(
                "I'll reproduce it first.",
                "pytest -q tests/test_totals.py",
                "FAILED test_three_of_one_item\nE   assert 450 == 1350\n1 failed, 17 passed in 3.10s",
                3,
                1,
            ),
            Run(
                "One line item counts once, whatever its quantity.",
                "rg -n unit_price src",
                "src/totals.py:31:    return line.unit_price",
            ),
            Edit("", "src/totals.py", "    return line.unit_price", "    return line.unit_price * line.quantity"),
            Run("Now the whole suite.", "pytest -q", "214 passed in 6.02s", 6),
            Run("", "git commit -am 'Charge for each item'", "[fix/order-totals 3be07d1] Charge for each item"),
        ),
        "Fixed. `line_total` ignored the **quantity**.\n\n- Changed one line in `src/totals.py`\n- All 214 tests pass",
    ),
    Story(
        "gateway",
        "Requests to the inventory service hang forever when it is down. Add a timeout.",
        (
            Run(
                "Looking for the client.",
                "rg -n 'http.Client' internal",
                "internal/inventory/client.go:22:\tc := &http.Client{}",
            ),
            Edit(
                "It has no timeout at all.",
                "internal/inventory/client.go",
                "\tc := &http.Client{}",
                "\tc := &http.Client{Timeout: 5 * time.Second}",
            ),
            FollowUp("It now gives up after 5 seconds.", 12, "Make that 3, and run the tests."),
            Edit(
                "",
                "internal/inventory/client.go",
                "\tc := &http.Client{Timeout: 5 * time.Second}",
                "\tc := &http.Client{Timeout: 3 * time.Second}",
            ),
            Run(
                "",
                "go test ./...",
                "ok  \tgateway/internal/inventory\t5.112s\nok  \tgateway/internal/routes\t0.204s",
                7,
            ),
        ),
        "Calls to the inventory service now give up after 3 seconds.",
    ),
    Story(
        "docs",
        "Check the docs for broken links.",
        (
            Run(
                "Running the link checker.",
                "make linkcheck",
                "install.md:14: broken: ./setup.md\n1 broken link in 48 pages",
                4,
                2,
            ),
            Edit(
                "That page was renamed.",
                "docs/install.md",
                "See [setup](./setup.md).",
                "See [setup](./getting-started.md).",
            ),
            Run("", "make linkcheck", "0 broken links in 48 pages", 4),
        ),
        "One link pointed at a renamed page. It is fixed, and all 48 pages pass.",
    ),
    Story(
        "search",
        "Why did the nightly index build get slower this week?",
        (
            Run("Comparing the last runs.", "tail -n 3 logs/build-times.csv", "mon,412\ntue,409\nwed,1630"),
            Run(
                "It jumped on Wednesday.",
                "git log --oneline --since=3.days",
                "9f21c0e Index attachments too\n41b7d02 Bump the tokenizer",
            ),
        ),
        "API Error: 529 Overloaded",
        "fails",
    ),
    Story(
        "mobile",
        "The settings screen crashes for users with no profile photo.",
        (
            Run(
                "",
                "npm test -- settings",
                "TypeError: Cannot read properties of null (reading 'url')\nTests: 1 failed, 11 passed",
                5,
                1,
            ),
            Edit(
                "The photo can be null.",
                "src/Settings.tsx",
                "  const uri = user.photo.url;",
                "  const uri = user.photo?.url ?? PLACEHOLDER;",
            ),
            Run("", "npm test -- settings", "Tests: 12 passed", 5),
        ),
        "Users with no photo now see the placeholder.",
    ),
    Story(
        "infra",
        "Raise the staging database's disk to 200 GB and show me the plan.",
        (
            Edit("", "staging/database.tf", "  disk_size = 100", "  disk_size = 200"),
            Run(
                "Planning, without applying.",
                "terraform plan",
                "~ disk_size = 100 -> 200\nPlan: 0 to add, 1 to change, 0 to destroy.",
                8,
                ask=Ask(6),
            ),
        ),
        "The plan changes one resource in place, with no downtime. I have not applied it.",
    ),
)
