"""Choosing and changing where an array lies."""
