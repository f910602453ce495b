"""Makes Django and Werkzeug hash new passwords quickly.

At its real strength, one password takes as long as hundreds of calls. A hash names its own
strength, so those that were stored earlier still verify. The runs of tests that decide a
claim do not use this.
"""

from __future__ import annotations

import sys

# Werkzeug's default method in each of its releases, and the weakest form of it that still runs.
_WEAKEST = {
    "pbkdf2:sha256": "pbkdf2:sha256:1",
    "pbkdf2": "pbkdf2:sha256:1",
    "scrypt": "scrypt:256:8:1",
}


def cheapen() -> None:
    """Weakens the default hashes of whichever of the two frameworks has been imported."""
    if hashers := sys.modules.get("django.contrib.auth.hashers"):
        hashers.PBKDF2PasswordHasher.iterations = 1
    generate = getattr(sys.modules.get("werkzeug.security"), "generate_password_hash", None)
    if generate and (defaults := getattr(generate, "__defaults__", None)):
        generate.__defaults__ = (_WEAKEST.get(defaults[0], defaults[0]), *defaults[1:])
