"""Integer geometry: who holds which box, and what must move. No MPI and no torch."""
