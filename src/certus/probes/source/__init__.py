"""Probes that read source and run none of it."""
