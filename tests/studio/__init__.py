"""Tests of Studio: the page in a browser, and the routes behind it."""
