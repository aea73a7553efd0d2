"""Teaching the head that says what kind of thing an object is."""
