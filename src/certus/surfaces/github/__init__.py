"""The Action: from the job's event to a verdict on the pull request."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from certus.core.errors import Blocked, CertusError, UsageError
from certus.core.verdict.claim import Approval, Outcome
from certus.core.verdict.verdict import Verdict
from certus.host import keys
from certus.host.git import Repository
from certus.host.ledger import Ledger
from certus.host.sandbox import Sandbox
from certus.host.store import Store
from certus.stages import pipeline
from certus.stages.settings import Settings
from certus.stages.trigger import DEFAULT_BUDGET, Request
from certus.surfaces.github import checkout
from certus.surfaces.github.api import MOST_COMMENT_BYTES, GitHub, Refused
from certus.surfaces.github.approvals import read_approvals
from certus.surfaces.github.event import Event, PullRequest, read_event
from certus.surfaces.github.log import annotation, annotations, append_to
from certus.surfaces.markdown import as_markdown, prose
from certus.surfaces.report import write_report
from certus.surfaces.screen import as_text
from certus.surfaces.starting import exit_code
from certus.surfaces.terminal import Terminal

_CORRECTION = "A label such as `certus:class-D` corrects it."


def _input(name: str, *choices: str) -> str:
    """Taken out of the environment, so that no child inherits it."""
    given = os.environ.pop(f"INPUT_{name.upper().replace('-', '_')}", "").strip()
    if choices and given and given.lower() not in choices:
        raise UsageError(f"`{name}: {given}` is not known", f"give {' or '.join(choices)}")
    return given.lower() if choices else given


def _budget() -> float:
    try:
        return float(_input("budget") or DEFAULT_BUDGET)
    except ValueError:
        raise UsageError("`budget` is not a number", "give it in seconds") from None


@dataclass
class _Job:
    settings: Settings
    token: str = field(default_factory=lambda: _input("token"))
    key: str = field(default_factory=lambda: _input("signing-key"))
    fail_on: str = field(default_factory=lambda: _input("fail-on", "refuted"))
    comments: bool = field(default_factory=lambda: _input("comment", "true", "false") != "false")
    pushes: bool = field(default_factory=lambda: _input("push-debt", "true", "false") == "true")
    folder: Path = field(default_factory=lambda: Path(_input("path")))
    event: Event | None = None

    @property
    def api(self) -> GitHub:
        url = os.environ.get("GITHUB_API_URL", "").rstrip("/")
        return GitHub(url, os.environ.get("GITHUB_REPOSITORY", ""), self.token)

    def as_git(self) -> contextlib.AbstractContextManager[None]:
        return checkout.authorised(os.environ.get("GITHUB_SERVER_URL", ""), self.token)

    def request(self) -> Request:
        name, path = (os.environ.get(f"GITHUB_EVENT_{each}", "") for each in ("NAME", "PATH"))
        self.event = event = read_event(name, Path(path))
        if event.is_queued and event.number and self.token:
            pull = None
            with _tolerating("the pull request's text, labels and approvals were not read"):
                pull = PullRequest.model_validate(self.api.pull_request(event.number))
            event = event.described_by(pull) if pull else event
        if why := Sandbox.detect().why_reduced:
            cause = f"a pull request is run only in the sandbox, and {why}"
            raise Blocked(cause, "use a hosted Ubuntu runner, or on your own run: certus doctor")
        with self.as_git():
            base, target = checkout.sides(Repository(self.folder), event)
            with _tolerating("the debt ledger was not fetched"):
                Ledger(self.folder).fetch("origin")
        return Request(
            repo=self.folder,
            base=base,
            head=event.head,
            target=target,
            change_class=event.change_class,
            intent=event.intent,
            budget=_budget(),
            python=_input("python") or None,
            approvals=self.approvals(event),
            reads_local_approvals=False,
            settings=self.settings,
        )

    def approvals(self, event: Event) -> tuple[Approval, ...]:
        """Returns those in the pull request's comments, or none unless all could be checked."""
        if event.number and event.author and self.token:
            with _tolerating("no approval counts, since they could not be checked"):
                return read_approvals(
                    self.api, event.number, event.author, lambda why: print(as_text(why))
                )
        return ()

    def verify(self) -> Verdict:
        request = self.request()
        with _signing_with(self.key), Terminal(sys.stdout) as terminal:
            verdict = pipeline.run(request, terminal)
            terminal.conclude(verdict)
            public = keys.public_line(keys.signing_key("full"))
        stored = Store(Repository(self.folder)).find(verdict.run)
        append_to("GITHUB_OUTPUT", f"run={verdict.run}\nfolder={stored.folder}\n")
        with _tolerating("the report was not written"):
            (stored.folder / "signer.pub").write_bytes(public)
            write_report(stored, self.folder)
        if self.pushes:
            with self.as_git(), _tolerating("the debt ledger was not pushed"):
                Ledger(self.folder).push("origin")
        return verdict

    def tell(self, summary: str, comment: str) -> None:
        with _tolerating("the summary was not written"):
            append_to("GITHUB_STEP_SUMMARY", summary)
        event = self.event
        if event and event.number and not event.is_queued and self.comments and self.token:
            with _tolerating("no comment was left, which is usual for a fork; see the summary"):
                self.api.comment(event.number, comment)


@contextlib.contextmanager
def _tolerating(loss: str) -> Iterator[None]:
    try:
        yield
    except (Refused, CertusError, OSError, ValidationError) as error:
        print(annotation("warning", f"{loss}: {error}"))


@contextlib.contextmanager
def _signing_with(key: str) -> Iterator[None]:
    with tempfile.NamedTemporaryFile("w", suffix="-signing-key") as file:
        if key:
            print(key, file=file, flush=True)
            os.environ[keys.SUPPLIED] = file.name
        yield


def act(settings: Settings) -> int:
    job = _Job(settings)
    try:
        verdict = job.verify()
    except CertusError as error:
        # Else the comment would go on showing the verdict on an earlier commit.
        text = f"## certus did not run\n\n**Why:** {prose(error.cause)}\n\n"
        text += f"**Next:** {prose(error.next_step)}\n"
        job.tell(text, text)
        is_excused = isinstance(error, Blocked) and job.fail_on
        print(annotation("warning" if is_excused else "error", f"{error}. Next: {error.next_step}"))
        if not isinstance(error, Blocked):
            raise
        append_to("GITHUB_OUTPUT", f"verdict={Outcome.BLOCKED}\n")
        return exit_code(Outcome.BLOCKED, job.fail_on)
    append_to("GITHUB_OUTPUT", f"verdict={verdict.verdict}\n")
    for line in annotations(verdict, bool(job.fail_on)):
        print(line)
    job.tell(
        as_markdown(verdict, correction=_CORRECTION, takes_approvals=True),
        as_markdown(verdict, MOST_COMMENT_BYTES, _CORRECTION, takes_approvals=True),
    )
    return exit_code(verdict.verdict, job.fail_on)
