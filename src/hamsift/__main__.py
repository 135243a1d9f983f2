from hamsift.cli import main

main()
