"""Filling a table from documents: a row a document, and a column a field."""
