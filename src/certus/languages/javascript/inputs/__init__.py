"""Reads, varies, judges, shrinks and shows the inputs of a search in JavaScript."""
