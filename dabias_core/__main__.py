from dabias_core.cli.commands import main

main()
