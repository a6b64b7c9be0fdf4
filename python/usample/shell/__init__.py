"""The subcommands of `usample`, one to a module. `record` is a program of its own."""
