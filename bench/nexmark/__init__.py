"""The Nexmark benchmark: an online auction, and 23 queries over it."""
