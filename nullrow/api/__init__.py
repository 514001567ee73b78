"""The functions that users call. The command line calls them too."""
