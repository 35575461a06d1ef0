from evonet.cli.main import main

main()
