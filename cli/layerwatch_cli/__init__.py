"""Commands and terminal output. Private: the command line is the interface, not these modules."""
