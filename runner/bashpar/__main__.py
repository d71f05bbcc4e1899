from bashpar.cli.main import main

main()
