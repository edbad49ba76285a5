from stirwave_collector.cli import main

main()
