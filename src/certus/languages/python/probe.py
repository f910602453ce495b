"""Where the probe's files are. They are copied and run, and never imported here."""

from pathlib import Path

PROBES = Path(__file__).resolve().parents[2] / "probes"
PACKAGE = "_certus_probe"
