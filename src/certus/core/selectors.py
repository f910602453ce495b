"""References between steps: JSONPath that selects and projects, and computes nothing."""

import jsonpath_rfc9535 as jsonpath
from jsonpath_rfc9535.segments import JSONPathChildSegment
from jsonpath_rfc9535.selectors import IndexSelector, NameSelector, SliceSelector, WildcardSelector
from pydantic import JsonValue

from certus.core.values import Value

_ALLOWED = (NameSelector, IndexSelector, SliceSelector, WildcardSelector)


def _compile(path: str) -> jsonpath.JSONPathQuery:
    try:
        query = jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"{path} is not a JSONPath: {error}") from None
    for segment in query.segments:
        if not isinstance(segment, JSONPathChildSegment) or not all(
            isinstance(selector, _ALLOWED) for selector in segment.selectors
        ):
            raise ValueError(f"{path} may hold only names, indexes, slices and wildcards")
    return query


def field_of(path: str) -> tuple[str, bool]:
    """The field of the evidence that `path` starts from, and whether it takes all of it."""
    segments = _compile(path).segments
    match segments[0].selectors if segments else ():
        case [NameSelector() as selector]:
            return selector.name, len(segments) == 1
    raise ValueError(f"{path} must start with one field of the evidence")


def select(path: str, evidence: Value) -> JsonValue:
    query = _compile(path)
    part = evidence.model_dump(mode="json", include={field_of(path)[0]})
    values: list[JsonValue] = [node.value for node in query.find(part)]  # type: ignore[misc]
    # Were this empty and allowed, a typo would make BASE equal HEAD.
    if not values:
        raise ValueError(f"{path} selects nothing")
    return values[0] if query.singular_query() else values
