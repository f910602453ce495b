"""Reads and replaces the fields in a form's request, in either encoding that browsers use.

Django's test client sends every form as `multipart/form-data`, and others do where it has a file.
"""

import re
from urllib.parse import parse_qsl, urlencode

from certus.core.evidence.traffic import Request

FORM = "application/x-www-form-urlencoded"
_MULTIPART = re.compile(r'multipart/form-data;.*\bboundary="?([^";]+)', re.IGNORECASE)
_NAME = re.compile(r'; name="([^"]*)"')

Pairs = list[tuple[str, str]]


def _boundary(request: Request) -> str:
    """Returns the text that parts a multipart body's fields, or "" for any other body."""
    found = _MULTIPART.match(request.headers.get("content-type", ""))
    return f"\r\n--{found[1]}" if found else ""


def _parts(request: Request) -> list[tuple[str, str, str]]:
    """Returns the name, the headers and the content of each part of a multipart body."""
    pieces = f"\r\n{request.body}".split(_boundary(request))
    return [
        (name[1], headers, content)
        for headers, _, content in (each.partition("\r\n\r\n") for each in pieces)
        if (name := _NAME.search(headers))
    ]


def is_form(request: Request) -> bool:
    """Whether a request's body is a form."""
    return request.headers.get("content-type", "").startswith(FORM) or bool(_boundary(request))


def is_multipart_text(request: Request) -> bool:
    """Whether a request's body is a multipart form that has fields, none of which is a file."""
    parts = _parts(request) if _boundary(request) else []
    return bool(parts) and not any("; filename" in headers for _, headers, _ in parts)


def fields_of(request: Request) -> Pairs:
    """Returns the name and value of each field of a form. A file's value is its content."""
    if _boundary(request):
        return [(name, content) for name, _, content in _parts(request)]
    return parse_qsl(request.body, keep_blank_values=True)


def with_fields(request: Request, fields: Pairs) -> Request:
    """Returns a form's request with other fields. A file keeps its file name and its type."""
    if not (boundary := _boundary(request)):
        return request.model_copy(update={"body": urlencode(fields)})
    headers = {name: f'\r\nContent-Disposition: form-data; name="{name}"' for name, _ in fields}
    headers |= {name: own for name, own, _ in _parts(request)}
    body = "".join(f"{boundary}{headers[name]}\r\n\r\n{value}" for name, value in fields)
    return request.model_copy(update={"body": f"{body}{boundary}--\r\n".removeprefix("\r\n")})
