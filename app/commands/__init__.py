"""The subcommands of `galm`. Each imports its work when it runs, so that `galm --help` is instant."""
