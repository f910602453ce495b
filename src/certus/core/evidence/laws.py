"""Defines laws: properties that BASE is seen to have, and on which callers may silently rely."""

from typing import Literal

from certus.core.values import Value

# Laws which say that two inputs give like results if they differ only in this way.
Likeness = Literal["lower-case", "upper-case", "blanks", "iterator", "float", "sibling"]
# Laws which say that a result comes back the same after this operation.
RoundTrip = Literal["pickle", "copy", "deep-copy", "text", "inverse", "called-again", "equal-hash"]
# Laws which say that this standard use of an object gives what it gave on BASE.
Use = Literal["hash", "equality", "order", "truth", "weak-reference", "with", "closed-early"]


class Law(Value):
    """One property of a call that can be tried on each side."""

    # `other-text` is a control, which passes unrelated text. If the result stays the same, the code
    # ignores that text, and a likeness that holds for it means nothing.
    name: Likeness | RoundTrip | Use | Literal["other-text"]
    # For `inverse`: the function, or with a leading dot the method, that undoes the call. For
    # `sibling`: the two punctuation marks that stand for each other.
    via: str = ""


class Laws(Value):
    """The laws that held when they were tried on BASE."""

    laws: tuple[Law, ...] = ()
