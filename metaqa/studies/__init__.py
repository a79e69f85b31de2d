"""Studies: arms, a grid and seeds, run cell by cell and compared with error bars."""
