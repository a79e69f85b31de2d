"""Documents: reading their files, cutting them into chunks, and searching those."""
