"""Constatar runs a plan of work through coding agents, and accepts only what it has checked.

It has no Python API: its commands and their JSON are the whole public surface.
"""
