from veroic.cli.main import main

main()
