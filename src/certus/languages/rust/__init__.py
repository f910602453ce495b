"""Rust, through cargo, at the level of tests."""
