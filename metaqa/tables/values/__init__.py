"""The types of fields: what can be a value, and when two spellings are the same one."""
