"""Finds what a Python project deploys: its app, its commands, and how its stores are prepared."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from certus.core.change.deployment import Participant, StoreName, System
from certus.core.change.recipe import Recipe
from certus.host.git import Tree
from certus.languages.python.install.requirements import name_of
from certus.languages.python.layout import Layout
from certus.languages.python.manifest import Manifest

_FRAMEWORKS = r"^\s*(from|import) (flask|fastapi|starlette|django)\b"
_MAKES_AN_APP = r"(?:\w+\.)?(?:Flask|FastAPI|Starlette)\("
_APP = re.compile(
    rf"^(\w+)(?:: *[\w.]+)? *= *(?:{_MAKES_AN_APP}|(?:\w+\.)?(?:create|make|get)_app\w*\()", re.M
)
_FACTORY = re.compile(r"^def ((?:create|make|get|build)_app\w*)\(", re.M)
_USUAL_APP_FILES = ("wsgi", "asgi", "main", "app", "__init__")
_CONTRACT = re.compile(r"(.*/)?(openapi|swagger)\.(json|ya?ml)")
_DRIVERS: dict[StoreName, re.Pattern[str]] = {
    "postgresql": re.compile(r"psycopg2?(-binary)?|asyncpg|pg8000"),
    "redis": re.compile("redis"),
}
_ORMS = {"sqlalchemy", "django", "peewee"}


def stores_for(packages: Sequence[str]) -> list[StoreName]:
    """Returns the stores for which these installed packages include a driver."""
    names = [name_of(each) or "" for each in packages]
    return [store for store, driver in _DRIVERS.items() if any(map(driver.fullmatch, names))]


def stores_of_both(base: Sequence[str], head: Sequence[str]) -> list[StoreName]:
    """Returns the stores that either side can use, since both twins run the same recipe."""
    found = stores_for([*base, *head])
    for packages in (base, head):
        # A side with an ORM but no PostgreSQL driver would fail on a PostgreSQL DATABASE_URL.
        has_orm = not _ORMS.isdisjoint(map(name_of, packages))
        if has_orm and "postgresql" not in stores_for(packages):
            return [each for each in found if each != "postgresql"]
    return found


@dataclass(frozen=True)
class Deployment:
    """Discovers how one side is deployed. Its commands run from `folder`."""

    manifest: Manifest
    layout: Layout
    sources: Sequence[str]
    recipe: Recipe
    folder: str

    @property
    def _tree(self) -> Tree:
        return self.manifest.tree

    @cached_property
    def system(self) -> System:
        """What to start and how to prepare it. The recipe overrides what is discovered."""
        recipe = self.recipe
        found = {"app": Participant(app=self._app)} if self._app else {}
        participants = found if recipe.participants is None else recipe.participants
        needs_stores = participants or recipe.stores
        prepare = tuple(self._migrate()) if needs_stores else ()
        return System(
            participants=participants,
            commands=dict(self.manifest.scripts),
            prepare=prepare if recipe.prepare is None else recipe.prepare,
            login=recipe.login or (),
            journeys=recipe.journeys or {},
            openapi=recipe.openapi or (self._contract() if participants else None),
        )

    @cached_property
    def env(self) -> dict[str, str]:
        found = re.search(r"DJANGO_SETTINGS_MODULE\W+([\w.]+)", self._tree.text(self._manage or ""))
        # An app that is made to be installed in others has only its tests' settings.
        settings = found[1] if found else self.manifest.django_settings
        return {
            **({"DJANGO_SETTINGS_MODULE": settings} if settings else {}),
            **(self.recipe.env or {}),
        }

    @cached_property
    def _manage(self) -> str | None:
        """The path of Django's manage.py, if the project has one."""
        found = [
            p for p in self.sources if posixpath.basename(p) == "manage.py" and p in self._tree
        ]
        return next((p for p in sorted(found, key=len) if "django" in self._tree.text(p)), None)

    @cached_property
    def _web_files(self) -> set[str]:
        """The source files that import a web framework."""
        return set(self._tree.grep(_FRAMEWORKS, "*.py")) & set(self.sources)

    @cached_property
    def _app(self) -> str | None:
        """The web app as `module:name`, or None if none is found."""
        if not self._web_files:
            return None
        if self._manage:
            return "django.core.wsgi:get_wsgi_application"
        if not set(self._tree.grep(r"\b(Flask|FastAPI|Starlette)\(", "*.py")) & self._web_files:
            return None
        paths = set(self._tree.grep(r"(Flask|FastAPI|Starlette|_app\w*)\(", "*.py"))

        def likeliest(path: str) -> tuple[bool, int, str]:
            return posixpath.basename(path)[:-3] not in _USUAL_APP_FILES, path.count("/"), path

        # Prefer a module-level app to a factory, which may need arguments.
        for pattern in (_APP, _FACTORY):
            for path in sorted(paths & set(self.sources), key=likeliest):
                module, found = self.layout.module(path), pattern.findall(self._tree.text(path))
                if found and re.fullmatch(r"[\w.]+", module):
                    return f"{module}:{found[0]}"
        return None

    def _relative(self, path: str) -> str:
        return shlex.quote(posixpath.relpath(path or ".", self.folder or "."))

    def _matching(self, pattern: re.Pattern[str]) -> list[str]:
        """Returns the project's paths that match the pattern, shortest first."""
        inside = f"{self.manifest.root}/".lstrip("/")
        return sorted(
            (p for p in self._tree if p.startswith(inside) and pattern.fullmatch(p)), key=len
        )

    def _migrate(self) -> Iterator[str]:
        """Yields the shell commands that bring the database's schema up to date."""
        if self._manage:
            yield f"python {self._relative(self._manage)} migrate --noinput --run-syncdb"
        for settings in self._matching(re.compile(r"(.*/)?alembic\.ini"))[:1]:
            folder = posixpath.dirname(settings)
            if self._app and "current_app" in self._tree.text(posixpath.join(folder, "env.py")):
                yield f"python -m flask --app {self._app} db upgrade -d {self._relative(folder)}"
            else:
                yield f"cd {self._relative(folder)} && python -m alembic upgrade heads"

    def _contract(self) -> str | None:
        """Returns the route or the file at which the OpenAPI document is found."""
        if set(self._tree.grep(r"\bFastAPI\(", "*.py")) & self._web_files:
            return "/openapi.json"
        return next(iter(self._matching(_CONTRACT)), None)
