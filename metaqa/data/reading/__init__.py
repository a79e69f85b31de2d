"""From files and rows, in any format, to aligned examples."""
