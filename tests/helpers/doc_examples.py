"""Run the examples in the manual, so that a test fails when one stops working."""

import re
import shlex
from pathlib import Path

DOCS_DIRECTORY = Path(__file__).parents[2] / "docs"


def find_example(page, language, substring):
    """Return the only `language` code block of `page` that contains `substring`."""
    text = (DOCS_DIRECTORY / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    (block,) = (block for block in blocks if substring in block)
    return block


def run_cli_example(cli, page, substring):
    """Run each gridmatte command of a `sh` block with the `cli` fixture. Return the last result."""
    lines = find_example(page, "sh", substring).replace("\\\n", " ").splitlines()
    commands = [shlex.split(line, comments=True) for line in lines]
    results = [cli(*command[1:]) for command in commands if command[:1] == ["gridmatte"]]
    assert all(result.status == 0 for result in results), results
    return results[-1]


def run_python_example(page, substring, **names):
    """Execute a `python` block with the global `names`, and return its globals."""
    exec(compile(find_example(page, "python", substring), page, "exec"), names)
    return names
