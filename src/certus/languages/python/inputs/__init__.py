"""Inputs as Python programs: how they are varied, judged valid, shrunk and shown."""
