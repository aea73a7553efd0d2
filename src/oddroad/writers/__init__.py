"""The output folder, and the formats that go into it."""
