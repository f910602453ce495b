"""Imports point one way, and only the surfaces print."""

import ast
import sys
from functools import cache
from pathlib import Path

import pytest

import certus

SOURCE = Path(certus.__file__).parents[1]
ORDER = {
    "constatar": "surfaces engine host core",
    "certus": "surfaces stages capabilities search systems languages models host core",
}
LAYERS = [f"{package}.{layer}" for package, layers in ORDER.items() for layer in layers.split()]
PURE = {"os", "subprocess", "shutil", "tempfile", "socket", "time", "threading"}


@cache
def nodes(folder):
    """Its imports and calls, each with its file."""
    return [
        (name, node)
        for path in sorted((SOURCE / folder.replace(".", "/")).rglob("*.py"))
        for name in [str(path.relative_to(SOURCE))]
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Call)
    ]


def imports(folder):
    for path, node in nodes(folder):
        if isinstance(node, ast.Import):
            yield from ((path, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = "." * node.level + (node.module or "")
            yield from ((path, f"{source}.{alias.name}") for alias in node.names)


def test_every_folder_has_its_place():
    folders = {".".join(path.parts[-3:-1]) for path in SOURCE.glob("*/*/__init__.py")}
    assert folders == {*LAYERS, "certus.probes", "certus.tools"}


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    allowed = tuple(f"{each}." for each in LAYERS[LAYERS.index(layer) :])
    ours = [(path, name) for path, name in imports(layer) if name.startswith((".", *ORDER))]
    assert ours
    assert [(path, name) for path, name in ours if not f"{name}.".startswith(allowed)] == []


@pytest.mark.parametrize("layer", ["certus.core", "certus.search", "constatar.core"])
def test_pure_layers_do_no_input_or_output(layer):
    assert [each for each in imports(layer) if each[1].partition(".")[0] in PURE] == []


def test_probes_use_only_the_standard_library():
    outside = {
        (path, name.partition(".")[0])
        for path, name in imports("certus.probes")
        if name.partition(".")[0] not in {"", *sys.stdlib_module_names}
    }
    assert outside == {("certus/probes/pytest_driver.py", "pytest")}


@pytest.mark.parametrize("layer", [each for each in LAYERS if not each.endswith(".surfaces")])
def test_only_surfaces_print(layer):
    printing = {"print", "click.echo", "sys.stdout.write", "sys.stderr.write"}
    calls = [
        path
        for path, node in nodes(layer)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in printing
    ]
    assert calls == []
