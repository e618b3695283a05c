"""Work on two-dimensional tiles in UB, which the routines and the built-in operators share."""
