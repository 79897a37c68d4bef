"""The few patterns that every operation is written on: map, reduce, scan and contract."""
