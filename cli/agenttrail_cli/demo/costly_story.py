"""A long story whose large outputs fill the context, so that it shows where a session's money goes."""

from agenttrail_cli.demo.steps import Compact, Delegate, Edit, FollowUp, Run, Story


def _lines(template: str, count: int) -> str:
    return "\n".join(template.format(number) for number in range(1, count + 1))


_CALLERS = Story(
    "reports",
    "List every report that loads its rows one at a time.",
    (Run("", "rg -n 'load_customer' src", _lines("src/reports/report_{}.py:40:    load_customer(row.id)", 160), 2),),
    "They all go through `rows_of` in `src/export.py`.",
)
COSTLY = Story(
    "reports",
    "The monthly export takes an hour. Find out why.",
    (
        Run("Starting with its log.", "cat logs/export.log", _lines("INFO export: wrote row {} in 41 ms", 3000)),
        Run("", "cat src/export.py", _lines("    columns.append(Column('field_{}', width=12))", 420)),
        Run("Every row is slow alike.", "make profile", _lines("{:>6}  0.041  db.py:88(load_customer)", 700), 12),
        FollowUp("Each row loads its customer with a query of its own.", 20, "Which other reports do that?"),
        Delegate("Find the other slow reports", _CALLERS),
        Run("", "cat logs/queries.log", _lines("SELECT id, name, country FROM customers WHERE id = {};", 3600)),
        Run("", "rg -n 'def rows_of' src", "src/export.py:31:def rows_of(orders):"),
        FollowUp("All 160 of them, through `rows_of`.", 15, "Fix it there, and run the tests."),
        Compact("`rows_of` in src/export.py loads one customer for each row. It is to load them all at once."),
        Edit("", "src/export.py", "    customers = map(load_customer, ids)", "    customers = load_customers(ids)"),
        Run("", "pytest -v", _lines("tests/test_reports.py::test_report[{}] PASSED", 160) + "\n160 passed in 8.90s", 9),
        FollowUp("One query loads them all, and the 160 tests pass.", 10, "How long does it take with that?"),
        Run("", "time make export", "real 0m48.210s", 12),
    ),
    "The export takes 48 seconds.",
)
