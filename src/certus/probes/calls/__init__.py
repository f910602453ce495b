"""Probes that run an input and look at what it did."""
