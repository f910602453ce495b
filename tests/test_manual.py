"""Every command, option, tool, link and source file that the manual names exists."""

import re
from collections import Counter
from functools import cache
from pathlib import Path

import click
import pytest
from markdown_it import MarkdownIt

from certus.surfaces.cli import certus
from certus.surfaces.mcp.tools import TOOLS
from constatar.surfaces.cli import constatar

ROOT = Path(__file__).parents[1]
DOCS = sorted(ROOT.glob("docs/*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *DOCS]
PROGRAMS = {"certus": certus, "constatar": constatar}
OPTION = r"(?<![\w-])--[a-z][\w-]*"
# Options of installers and of pytest, which the manual names with no program before them.
INSTALLERS_OPTIONS = {
    *("--index-url", "--extra-index-url", "--find-links", "--no-index", "--trusted-host"),
    *("--pre", "--no-binary", "--only-binary", "--prefer-binary", "--legacy-peer-deps"),
}
# A path in the pages about the code starts at one of these.
CODE_PAGES = [ROOT / "CONTRIBUTING.md", ROOT / "docs/architecture.md"]
SOURCE_ROOTS = [ROOT, ROOT / "src/certus", ROOT / "src/constatar"]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@cache
def tokens(page):
    """Returns the page's blocks, each followed by its inline parts."""
    blocks = MarkdownIt("commonmark").enable("table").parse(page.read_text())
    return [token for block in blocks for token in (block, *(block.children or ()))]


def spans(page):
    return [token.content for token in tokens(page) if token.type == "code_inline"]


def command_lines(page):
    """Returns each use of one of our programs, in a code span or a block of shell."""
    lines = spans(page)
    for token in tokens(page):
        if token.type == "fence" and token.info == "sh":
            lines += token.content.splitlines()
        elif token.type == "fence" and token.info == "console":
            lines += re.findall(r"^\$ (.*)", token.content, re.MULTILINE)
    ours = r"(?:^/?|\./run |-- |&& )((?:certus|constatar) [^#&]+)"
    return [found for line in lines for found in re.findall(ours, line)]


def commands_in(line):
    """Returns the commands that a line names, as in `certus debt list|show`."""
    program, *words = line.split()
    found = [PROGRAMS[program]]
    for word in words:
        if not isinstance(found[0], click.Group) or not word[0].islower():
            break
        known = found[0].commands
        assert set(word.split("|")) <= set(known), line
        found = [known[name] for name in word.split("|")]
    return found


def options_of(command):
    own = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    return {name for name in own if name.startswith("--")}


def public_commands(group):
    for command in group.commands.values():
        if isinstance(command, click.Group):
            yield from public_commands(command)
        elif not command.hidden:
            yield command


def anchors(page):
    """Returns the anchors that GitHub gives to the page's headings."""
    parts, seen, found = tokens(page), Counter(), set()
    for position, token in enumerate(parts):
        if token.type == "heading_open":
            slug = re.sub(r"[^\w -]", "", parts[position + 1].content.lower()).replace(" ", "-")
            found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
            seen[slug] += 1
    return found


def links(page):
    """Returns the file and the anchor of each link or image that stays in the repository."""
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in tokens(page)]
    local = [each.partition("#") for each in targets if each and "://" not in each]
    return [((page.parent / path).resolve() if path else page, name) for path, _, name in local]


@each_page
def test_commands_exist_and_take_the_options_that_they_are_given(page):
    for line in command_lines(page):
        for command in commands_in(line):
            assert set(re.findall(OPTION, line)) <= options_of(command) | {"--help"}, line


@each_page
def test_options_that_stand_alone_exist(page):
    commands = [each for program in PROGRAMS.values() for each in public_commands(program)]
    known = INSTALLERS_OPTIONS.union(*map(options_of, commands))
    if page.name == "benchmarks.md":
        scripts = " ".join(path.read_text() for path in ROOT.glob("benchmarks/**/*.py"))
        known |= set(re.findall(rf'"({OPTION})"', scripts))
    alone = " ".join(span for span in spans(page) if span.startswith("--"))
    assert set(re.findall(OPTION, alone)) <= known


@pytest.mark.parametrize(
    ("program", "page"), [(certus, "docs/commands.md"), (constatar, "docs/constatar.md")]
)
def test_the_reference_names_every_command_and_option(program, page):
    named = {each for line in command_lines(ROOT / page) for each in commands_in(line)}
    options = set(re.findall(OPTION, (ROOT / page).read_text()))
    for command in public_commands(program):
        assert command in named
        assert options_of(command) <= options, command.name


def test_the_table_of_mcp_tools_has_every_tool_with_its_arguments():
    table = (ROOT / "docs/mcp.md").read_text().split("| Tool |")[1].split("\n\n")[0]
    rows = [row.split("|") for row in table.splitlines()[2:]]
    listed = {row[1].strip(" `"): set(re.findall(r"`(\w+)`", row[2])) for row in rows}
    assert listed == {
        name: {field.alias or key for key, field in tool.model_fields.items()}
        for name, tool in TOOLS.items()
    }


@each_page
def test_mcp_tools_that_are_named_in_prose_exist(page):
    named = re.findall(r"(?:MCP's|MCP tool|the tool)\s+`(\w+)`", page.read_text())
    assert set(named) <= set(TOOLS)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name}#{anchor}"


def test_the_readme_links_to_every_page():
    assert set(DOCS) <= {target for target, _ in links(ROOT / "README.md")}


@pytest.mark.parametrize("page", CODE_PAGES, ids=lambda page: page.name)
def test_source_paths_exist_and_define_the_names_that_follow_them(page):
    """A name in a file is written `folder/file.py::name`."""
    pattern = r"(?<![\w./-])((?:[\w-]+/)+(?:\w+\.py)?)(?:::(\w+))?(?=\s|$)"
    named = [found for span in spans(page) for found in re.findall(pattern, span)]
    assert named
    for path, name in named:
        if path.startswith("refs/"):
            continue
        places = [root / path for root in SOURCE_ROOTS if (root / path).exists()]
        assert places, path
        if name:
            definition = rf"^\s*(def |class )?{name}\b"
            assert re.search(definition, places[0].read_text(), re.MULTILINE), f"{path}::{name}"


def test_pages_that_the_source_names_exist():
    for source in [ROOT / "action.yml", *ROOT.glob("src/**/*.py")]:
        for page in re.findall(r"(?<![\w/])docs/[\w-]+\.md", source.read_text()):
            assert (ROOT / page).is_file(), source
