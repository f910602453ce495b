"""The languages that certus can run."""

from collections.abc import Mapping

from certus.core.recipe import Recipe
from certus.core.values import Side
from certus.host.git import Tree
from certus.languages.protocol import Project
from certus.languages.python import project as python
from certus.languages.roles import Roles

LANGUAGES = (python.discover,)


def discover(trees: Mapping[Side, Tree], roles: Roles, recipe: Recipe) -> list[Project]:
    return [project for language in LANGUAGES for project in language(trees, roles, recipe)]
