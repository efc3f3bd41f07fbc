"""I-RELIEF: iterative feature weighting by nearest-neighbour margins."""
