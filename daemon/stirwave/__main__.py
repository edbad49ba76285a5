from stirwave.cli.main import main

main()
