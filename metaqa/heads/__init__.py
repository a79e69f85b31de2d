"""The solved head: a linear span scorer on a frozen reader's token states. It needs no torch."""
