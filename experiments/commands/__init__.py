"""One module or package for each verb of the command line."""
