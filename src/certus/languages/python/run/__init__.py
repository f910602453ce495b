"""Runs things in a Python twin, and writes the code that is to be run there."""
