from certus.surfaces.cli import main

main()
