"""Running systems, and what lies outside them."""
