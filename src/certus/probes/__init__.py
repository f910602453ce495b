"""What runs in the interpreter of the project under test, which may be as old as 3.9.

These files use the standard library alone. They are linked into each twin's environment as
`_certus_probe`, import nothing of certus, and are never imported by it.
"""
