"""The text that a person sees in a file, with a reader for each format."""
