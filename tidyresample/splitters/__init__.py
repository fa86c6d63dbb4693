"""The public constructors, a file for each family. All leave through `build`."""
