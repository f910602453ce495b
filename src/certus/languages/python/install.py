"""Installs a project on both sides, with the same dependencies unless the change alters them."""

import dataclasses
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from certus.core.claim import Finding
from certus.core.errors import Blocked
from certus.core.recipe import Recipe
from certus.core.values import SIDES, Side, listed
from certus.host import twins
from certus.host.bench import Bench
from certus.languages.python import index_settings
from certus.languages.python.building import Build
from certus.languages.python.environments import Environment, Installer
from certus.languages.python.interpreters import Interpreter
from certus.languages.python.layout import Layout
from certus.languages.python.manifest import Manifest
from certus.languages.python.needs import Needs, check_recipe, share_optional
from certus.languages.python.requirements import name_of
from certus.languages.python.twin import Twin


@dataclass(frozen=True)
class _Built:
    folder: Path
    build: Build
    needs: Needs
    findings: list[Finding]


@dataclass(frozen=True)
class Installation:
    bench: Bench
    interpreter: Interpreter
    manifests: Mapping[Side, Manifest]
    layout: Layout
    siblings: Mapping[str, str]
    members: Sequence[str]
    recipe: Recipe
    needs_pytest: bool

    @property
    def _installer(self) -> Installer:
        return Installer(self.bench, self.interpreter)

    def run(self) -> tuple[dict[Side, Twin], list[Finding]]:
        with ThreadPoolExecutor(2) as pool:
            built = dict(zip(SIDES, pool.map(self._build, SIDES), strict=True))
            environments = self._environments(built)
            empty = self._installer.environment(Needs())
            made = pool.map(lambda side: self._twin(built[side], environments[side], empty), SIDES)
            pair = dict(zip(SIDES, made, strict=True))
        findings = [*built["base"].findings, *built["head"].findings, *_notes(environments)]
        return pair, list(dict.fromkeys(findings))

    def _build(self, side: Side) -> _Built:
        folder, manifest = self.bench.new_folder(), self.manifests[side]
        findings = twins.check_out(manifest.tree, folder / "tree")
        (folder / "tree" / manifest.root).mkdir(parents=True, exist_ok=True)
        twins.carry(manifest.tree.repository, self.recipe.carry, folder / "tree")
        build = Build(self._installer, manifest.tree, folder, self.siblings)
        needs = build.needs(manifest, self.members, self.recipe.install)
        if side == "head":
            check_recipe(manifest, build.built[manifest.root].extras, self.recipe.install)
        if self.needs_pytest and "pytest" not in build.own_names:
            needs.required.append("pytest")
        return _Built(folder, build, needs, [*findings, *build.findings])

    def _environments(self, built: Mapping[Side, _Built]) -> dict[Side, Environment]:
        base, head = built["base"], built["head"]
        if head.build.findings and not base.build.findings:
            raise Blocked(
                f"BASE builds and HEAD does not: it {head.build.findings[0].message}",
                "check that `pip install -e .` works in a fresh clone of HEAD",
            )
        base_needs = share_optional(base.needs, head.needs)
        head_needs = share_optional(head.needs, base.needs)
        base_lock, head_lock = (self.manifests[side].locked for side in SIDES)
        for manifest in self.manifests.values():
            if manifest.fault:
                raise manifest.fault
        on_base = self._environment(base, base_needs, base_lock)
        if _same(base_needs, head_needs) and base_lock == head_lock:
            return {"base": on_base, "head": on_base}
        # Starting from BASE's versions, nothing drifts that the change left alone.
        relocked = set(map(name_of, head_lock))
        kept = [pin for pin in on_base.packages if "==" in pin and name_of(pin) not in relocked]
        return {"base": on_base, "head": self._environment(head, head_needs, [*head_lock, *kept])}

    def _environment(self, built: _Built, needs: Needs, preferred: list[str]) -> Environment:
        tree = built.folder / "tree" / self.manifests["head"].root
        return self._installer.environment(needs, preferred, built.build.own_names, tree)

    def _twin(self, built: _Built, dependencies: Environment, empty: Environment) -> Twin:
        installer, folder, venv = self._installer, built.folder, built.folder / "venv"
        shutil.copytree(empty.venv, venv, symlinks=True)  # Far quicker than asking uv for one.
        if wheels := [str(wheel.rename(folder / wheel.name)) for wheel in built.build.wheels]:
            options = ("--offline", "--no-deps", "--python", str(venv))
            if (done := installer.uv(folder, "pip", "install", *options, *wheels)).code:
                raise Blocked(
                    f"the project would not install: {done.last_words()}",
                    "check that `pip install -e .` works in a fresh clone",
                )
        root, tree = self.manifests["head"].root, self.manifests["head"].tree
        others = [
            Layout.of([Manifest(tree, each)], None) for each in built.build.built if each != root
        ]
        sources = [
            source for layout in (self.layout, *others) for source in _on_path(layout, built)
        ]
        twin = Twin(self.bench, self.interpreter, folder, dependencies, sources)
        twin.add_tools()
        twin.link(folder)
        for command in self.recipe.install.commands:
            self._command(twin, command)
        return twin

    def _command(self, twin: Twin, command: str) -> None:
        settings = index_settings.for_build_hooks()
        room = twin.room(twin.folder, self.manifests["head"].root, settings.env)
        room = dataclasses.replace(room, readable=[*room.readable, *settings.paths], network=True)
        done = self.bench.sandbox.run(["/bin/sh", "-c", command], room, self.bench.clock)
        if done.code != 0:
            raise Blocked(
                f"the recipe's command `{command}` failed: {done.last_words()}",
                "correct `install.commands` in the recipe",
            )


def _on_path(layout: Layout, built: _Built) -> tuple[str, ...]:
    """A src layout's root is left off the path, as it would be once installed."""
    return layout.sources[:-1] if built.build.wheels and len(layout.sources) > 1 else layout.sources


def _same(one: Needs, other: Needs) -> bool:
    pairs = zip(dataclasses.astuple(one), dataclasses.astuple(other), strict=True)
    return all(set(mine) == set(theirs) for mine, theirs in pairs)


def _notes(environments: Mapping[Side, Environment]) -> list[Finding]:
    base, head = environments["base"], environments["head"]
    findings = [
        Finding(kind="skipped-dependency", subject=name, message=f"would not install: {why}")
        for name, why in (base.skipped | head.skipped).items()
    ]
    if changed := sorted(set(head.packages) - set(base.packages)):
        message = "HEAD's environment differs from BASE's here; no advisories were consulted"
        findings.append(Finding(kind="dependencies", subject=listed(changed, 8), message=message))
    return findings
