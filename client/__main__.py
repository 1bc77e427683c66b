from ctxkeep.cli import main

main()
