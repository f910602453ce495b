"""Finds the forms of a page, and fills them in as a person might."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import quote, urlencode, urljoin, urlsplit

from certus.core.evidence.traffic import Reply, Request
from certus.systems.http.form_bodies import FORM
from certus.systems.http.routes import USER

_CSRF = re.compile("csrf|xsrf", re.IGNORECASE)
# What to enter in a field, by the first pattern that matches its type and name.
_VALUES = {
    "password": "Corr3ct-horse-staple",
    "email": f"{USER}@example.com",
    "username|login": USER,
    "^(number|range)": "2",
    "^date": "2020-02-20",
    "^url": "https://example.com/",
    "^checkbox": "y",
    "": "some text",
}


@dataclass
class _Form:
    method: str
    action: str
    fields: dict[str, str] = field(default_factory=dict)


class _Reader(HTMLParser):
    """Collects the forms of an HTML page, with a value for each field."""

    def __init__(self, page: Reply) -> None:
        super().__init__()
        self.forms: list[_Form] = []
        self._select: str | None = None
        if "html" in page.header("content-type"):
            self.feed(page.body)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {key: value or "" for key, value in attrs}
        name, kind = given.get("name"), given.get("type", "text")
        if tag == "form":
            self.forms.append(_Form(given.get("method", "get").upper(), given.get("action", "")))
        elif not self.forms:
            return
        elif tag == "select":
            self._select = name
        elif tag == "option" and self._select and given.get("value"):
            self.forms[-1].fields.setdefault(self._select, given["value"])
        elif tag in ("input", "textarea", "button") and name and kind != "file":
            guess = next(v for k, v in _VALUES.items() if re.search(k, f"{kind} {name}".lower()))
            value = given.get("value") or ("" if kind == "hidden" else guess)
            self.forms[-1].fields.setdefault(name, value)


def csrf_tokens_of(page: Reply) -> dict[str, str]:
    """Returns the hidden CSRF tokens without which a page's forms are refused."""
    return {k: v for form in _Reader(page).forms for k, v in form.fields.items() if _CSRF.search(k)}


def submissions(target: str, page: Reply) -> list[Request]:
    """Returns a request that submits each local form of the page at `target`."""
    found = []
    for form in _Reader(page).forms:
        action = urlsplit(urljoin(target, form.action))
        path = quote(action.path, "/%:@")
        body = urlencode({k: v for k, v in form.fields.items() if not _CSRF.search(k)})
        if action.hostname not in (None, "localhost") or not path.startswith("/"):
            continue
        if form.method == "POST":
            headers = {"content-type": FORM, "referer": target}
            found.append(Request(method="POST", target=path, headers=headers, body=body))
        else:
            found.append(Request(method="GET", target=f"{path}?{body}"))
    return found
