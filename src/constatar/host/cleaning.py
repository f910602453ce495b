"""Removes the refs and branches that runs leave behind, wherever no work depends on them."""

from dataclasses import dataclass

from certus.host.git import Repository, text

_OF_WORK = ("refs/constatar/kept/", "refs/heads/constatar/")
_SEALS = "refs/constatar/runs/"


@dataclass(frozen=True)
class Cleaning:
    """The refs that can go, each with what it points to, and those that must stay."""

    removable: dict[str, str]
    kept: list[str]


def survey(repository: Repository, with_seals: bool) -> Cleaning:
    """Sorts constatar's refs. One can go if a branch of the user's holds its commit.

    A branch that is checked out stays. So do the seals, unless `with_seals` is given.
    """
    form = "--format=%(refname) %(objectname) %(worktreepath)"
    listing = text(repository.run("for-each-ref", form, *_OF_WORK, _SEALS))
    refs = [line.split(" ", 2) for line in listing.split("\n") if line]
    commits = "".join(f"{target}\n" for name, target, _ in refs if name.startswith(_OF_WORK))
    users_branches = ("--exclude=constatar/*", "--branches")
    only_ours = repository.run(
        "rev-list", "--stdin", "--not", *users_branches, feed=commits.encode()
    )
    unmerged = set(text(only_ours).split())
    removable = {
        name: target
        for name, target, checked_out in refs
        if (with_seals if name.startswith(_SEALS) else not (checked_out or target in unmerged))
    }
    return Cleaning(removable, [name for name, _, _ in refs if name not in removable])


def clean(repository: Repository, found: Cleaning) -> None:
    """Deletes the removable refs, or none of them if a run has moved one meanwhile."""
    orders = "".join(f"delete {name} {target}\n" for name, target in found.removable.items())
    repository.run("update-ref", "--stdin", feed=orders.encode())
