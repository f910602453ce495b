"""Advisories in the OSV format, from the service or from a snapshot."""
