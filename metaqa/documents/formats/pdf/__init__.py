"""PDF files, in reading order."""
