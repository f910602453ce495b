"""Reads the event that started the job, in which GitHub describes the change.

A pull request's head is verified, and not GitHub's merge commit, so that annotations fall on the
author's lines.
"""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, StringConstraints, ValidationError

from certus.core.errors import UsageError
from certus.core.values import listed
from certus.core.verdict.claim import ChangeClass

_Commit = Annotated[str, StringConstraints(pattern="^[0-9a-f]{40,64}$")]
_LABEL = "certus:class-"


class _BranchTip(BaseModel):
    sha: _Commit
    ref: str


class _Label(BaseModel):
    name: str


class User(BaseModel):
    login: str
    # `User` for a person, and `Bot` for an app.
    type: str = ""


class PullRequest(BaseModel):
    number: int
    user: User | None = None
    title: str = ""
    body: str | None = None
    labels: list[_Label] = []
    base: _BranchTip
    head: _BranchTip


class _MergeGroup(BaseModel):
    base_sha: _Commit
    head_sha: _Commit
    head_ref: str = ""


class _Payload(BaseModel):
    pull_request: PullRequest | None = None
    merge_group: _MergeGroup | None = None


@dataclass(frozen=True)
class Event:
    """The change that a job is to verify."""

    head: str
    # The commit at which the target branch stood when the event was sent.
    target: str
    # That branch's name, since it may have moved on. None in a merge queue.
    branch: str | None
    # The pull request's number.
    number: int | None
    # Whether the change is in a merge queue.
    is_queued: bool = False
    intent: str = ""
    change_class: ChangeClass | None = None
    # The login of whoever opened the pull request, once that is known.
    author: str | None = None

    def described_by(self, pull: PullRequest) -> "Event":
        """Returns the event with the intent, the class and the author of this pull request."""
        # HTML comments come from the template, so they are not the author's intent.
        body = re.sub(r"<!--.*?(-->|\Z)", "", pull.body or "", flags=re.DOTALL)
        return replace(
            self,
            intent=f"{pull.title}\n\n{body}",
            change_class=_class_of(pull),
            author=pull.user.login if pull.user else None,
        )


def _class_of(pull: PullRequest) -> ChangeClass | None:
    """Returns the class that a label such as `certus:class-D` asks for, if there is one."""
    labels = sorted({e.name.lower() for e in pull.labels if e.name.lower().startswith(_LABEL)})
    letters = [each.removeprefix(_LABEL).upper() for each in labels]
    if len(letters) > 1 or not set(letters) <= set(ChangeClass):
        raise UsageError(
            f"the class cannot be told from {listed(labels)}",
            f"keep one label, from {_LABEL}A to {_LABEL}I",
        )
    return ChangeClass(letters[0]) if letters else None


def read_event(name: str, path: Path) -> Event:
    remedy = "run the Action on `pull_request` or `merge_group`"
    if name not in ("pull_request", "merge_group"):
        raise UsageError(f"the event {name or 'of this job'} names no change to verify", remedy)
    try:
        payload = _Payload.model_validate_json(path.read_bytes())
    except (OSError, ValidationError) as error:
        raise UsageError(f"the event cannot be read: {str(error)[:200]}", remedy) from None
    if pull := payload.pull_request:
        return Event(pull.head.sha, pull.base.sha, pull.base.ref, pull.number).described_by(pull)
    if not (group := payload.merge_group):
        raise UsageError("the event holds neither a pull request nor a merge group", remedy)
    queued = re.search(r"/pr-(\d+)-[0-9a-f]+$", group.head_ref)
    return Event(group.head_sha, group.base_sha, None, int(queued[1]) if queued else None, True)
