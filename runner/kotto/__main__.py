from kotto._cli.main import main

main()
