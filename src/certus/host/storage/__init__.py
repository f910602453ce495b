"""What certus keeps between runs."""
