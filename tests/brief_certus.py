"""The real command, with a search that gives up sooner. Most tests are about something else."""

from certus.search import explore
from certus.surfaces.cli import main

explore.STALE_INPUTS //= 8
explore.MOST_EDGES //= 6
main()
