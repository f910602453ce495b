"""Probes that gather the first inputs of a search."""
