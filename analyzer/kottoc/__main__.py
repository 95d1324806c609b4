from kottoc._cli.main import main

main()
