from cpa.cli import main

main()
