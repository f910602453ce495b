"""A verdict as text and as files."""
