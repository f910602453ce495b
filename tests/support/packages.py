"""Manifests of JavaScript packages. The tests that use one share an installation of it."""

import json


def manifest(**fields):
    return json.dumps({"name": "pager", "version": "1.0.0", **fields})


PLAIN = manifest(type="module", main="index.js", scripts={"test": "node --test"})
JEST = manifest(scripts={"test": "jest"}, devDependencies={"jest": "29.7.0"})
MOCHA = manifest(scripts={"test": "mocha --bail"}, devDependencies={"mocha": "10.8.2"})
VITEST = manifest(
    type="module",
    scripts={"test": "vitest"},
    devDependencies={"vitest": "3.2.4", "typescript": "5.9.3", "happy-dom": "17.6.3"},
)
