"""What is timed. A path takes a `Bench`, a folder of files and the `Models`, and returns a `Row`."""
