"""JavaScript and TypeScript, on Node.

`project.py` finds and reads projects, `testing.py` holds their twins, `runners.py` knows each test
runner, and `launching.py` starts them. `search/`, `inputs/` and `types/` serve the search for
differences and the type checker. The scripts in `probe/` run inside Node.
"""
