from constatar.surfaces.cli import main

main()
