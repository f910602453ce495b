"""Oracles that judge code by calling it."""
