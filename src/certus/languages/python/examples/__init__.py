"""Turns the examples in a project's README and docs into seeds."""
