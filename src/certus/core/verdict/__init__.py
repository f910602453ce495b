"""Claims, the rules that decide them, and the verdict that is signed."""
