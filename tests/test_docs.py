"""Runs the `console` and `pycon` examples of the docs, in order, on the demo files."""

import doctest
import re
import shlex
from pathlib import Path

import pytest
from browsing import ServerProcess
from cpa import Corpus, demo
from support import run_cli_ok
from workbench_fixtures import open_workbench

ROOT = Path(__file__).parent.parent
PAGES_WITH_EXAMPLES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if re.search("```(console|pycon)", page.read_text())
]


@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.name)
def test_docs_examples_match_actual_output(page):
    demo.write_templates(Path("sample"))
    flags, namespace = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE, {}
    for language, block in re.findall(r"(?s)```(console|pycon)\n(.*?)```", page.read_text()):
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(block, namespace, page.name, str(page), 0)
            assert doctest.DocTestRunner(optionflags=flags).run(test, clear_globs=False).failed == 0
            namespace = test.globs
        for command, expected_output in re.findall(r"(?m)^\$ cpa (.*)\n((?:(?!\$ ).*\n)*)", block):
            result = run_cli_ok(*shlex.split(command))
            actual_output = result.stdout + result.stderr
            assert doctest.OutputChecker().check_output(
                f"...{expected_output.strip()}...", actual_output, flags
            ), actual_output


def sample_and_accept_lines():
    """Perform the labelling step that the tutorial describes for the browser."""
    with open_workbench(path="corpus.project", corpus=Corpus.load("corpus")) as tab:
        tab.execute_command("draw")
        suggestions = tab.get_suggestions().table["predicted"].to_list()
        tab.execute_command("accept", lines=tab.get_line_ids(), patterns=suggestions)


@pytest.mark.parametrize("page_path", ["README.md", "docs/first-entry.md"])
def test_docs_tutorial_commands_succeed(page_path, starter):
    """The documented output comes from the full starter model, so it is not compared."""
    blocks = re.findall(r"(?s)```shell-session\n(.*?)```", (ROOT / page_path).read_text())
    for command in re.findall(r"(?m)^\$ cpa ([^#\n]*)", "".join(blocks)):
        subcommand, *args = shlex.split(command)
        if subcommand == "label":
            with ServerProcess(*args):
                pass
            sample_and_accept_lines()
        else:
            run_cli_ok(subcommand, *args)
    assert "[[" in re.sub("<.*?>", "", Path("fire.html").read_text())


def test_docs_relative_links_and_anchors_resolve():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for relative_path, anchor in re.findall(
            r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()
        ):
            target = page.parent / relative_path if relative_path else page
            assert target.exists(), (page.name, relative_path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
                assert anchor in [
                    re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings
                ]
