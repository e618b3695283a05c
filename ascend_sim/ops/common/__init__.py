"""What several families of operators share: tiling, placement, broadcasting, fusion and host routines."""
