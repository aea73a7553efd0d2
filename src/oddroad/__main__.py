from oddroad.cli.app import main

main()
