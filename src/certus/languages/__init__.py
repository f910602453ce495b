"""What certus knows of each language, behind the one protocol in `protocol.py`."""
