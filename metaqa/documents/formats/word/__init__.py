"""Word files, as they read with every tracked change accepted."""
