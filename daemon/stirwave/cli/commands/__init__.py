"""One module a command. Each imports its heavy parts when run, so that help is quick."""
