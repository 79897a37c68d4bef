"""The array: its piece, its home, its views and the two gates to its memory."""
