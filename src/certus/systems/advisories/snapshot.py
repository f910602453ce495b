"""Looks advisories up in a snapshot: OSV records in a folder or a zip file."""

import hashlib
import json
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePath

from pydantic import ValidationError

from certus.core.errors import UsageError
from certus.core.evidence.advisories import Advisory, Package
from certus.core.values import digest
from certus.host.budget import Clock
from certus.systems.advisories.records import MOST_RECORD_BYTES, Ecosystem, Record

_REMEDY = "give --advisories a folder or zip of OSV records in JSON, such as OSV's all.zip"
# What zipfile raises for a damaged, encrypted or oddly compressed member.
_UNREADABLE = (OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


def check(path: Path) -> None:
    """Raises UsageError if a path cannot be a snapshot, to refuse it before anything runs.

    An empty one is refused only by a look-up, since most changes need none.
    """
    if str(path).encode(errors="replace").decode() != str(path):
        raise UsageError(f"the name of {str(path)!a} is not UTF-8", "rename it")
    next(_records(path), None)


def look_up(
    path: Path, ecosystem: Ecosystem, packages: Sequence[Package], clock: Clock
) -> tuple[str, list[Advisory]]:
    """Returns the snapshot's name with its digest, and the advisories that affect the packages.

    The digest is of the records alone, however they are packed.
    """
    wanted = defaultdict(list)
    for package in packages:
        wanted[ecosystem.normalised(package.name)].append(package)
    hashes, found, covered = set(), [], False
    for content, record in _records(path):
        clock.check()
        hashes.add(hashlib.sha256(content).digest())
        names = record.names(ecosystem)
        covered = covered or bool(names)
        found += [
            record.as_advisory(package, ecosystem)
            for name in sorted(names & wanted.keys())
            for package in wanted[name]
            if record.affects(package, ecosystem)
        ]
    if not covered:  # Else another ecosystem's snapshot would clear everything.
        raise UsageError(f"{path} holds no record for {ecosystem.name}", _REMEDY)
    return f"{path.name} ({digest(b''.join(sorted(hashes)))})", found


def _records(path: Path) -> Iterator[tuple[bytes, Record]]:
    """Yields the bytes and the parsed form of each record.

    One that cannot be read raises UsageError, since it may be the one that matters.
    """
    try:
        for name, content in _files(path):
            yield content, _parsed(name, content)
    except _UNREADABLE as error:
        raise UsageError(f"the advisories in {path} cannot be read: {error}", _REMEDY) from None


def _parsed(name: str, content: bytes) -> Record:
    try:
        if len(content) > MOST_RECORD_BYTES:
            raise ValueError(f"it is over {MOST_RECORD_BYTES >> 20} MiB")
        return Record.model_validate_json(content.decode(json.detect_encoding(content)))
    except ValidationError as error:
        fault = error.errors()[0]
        trouble = f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
    except ValueError as error:
        trouble = str(error)
    raise UsageError(f"{name} is not an OSV record: {trouble}", "correct it, or take it out")


def _files(path: Path) -> Iterator[tuple[str, bytes]]:
    if not path.is_dir():
        yield from _members(path)
        return
    for file in sorted(path.rglob("*")):
        if _is(file.relative_to(path), ".zip") and not file.is_dir():
            yield from _members(file)
        elif _is(file.relative_to(path), ".json") and not file.is_dir():
            with file.open("rb") as stream:
                yield str(file), stream.read(MOST_RECORD_BYTES + 1)


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if _is(PurePath(member.filename), ".json") and not member.is_dir():
                with archive.open(member) as stream:
                    yield f"{member.filename} in {path}", stream.read(MOST_RECORD_BYTES + 1)


def _is(path: PurePath, suffix: str) -> bool:
    """Whether a path has this suffix and is not hidden.

    Hidden files are an editor's, or those that macOS adds to an archive.
    """
    return path.suffix.lower() == suffix and not any(part.startswith(".") for part in path.parts)
