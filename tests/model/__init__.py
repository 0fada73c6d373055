"""A naive model of the language, and random queries that check the engine against it. See README.md."""
