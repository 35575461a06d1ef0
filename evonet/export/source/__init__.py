"""Exports as source code: one program, and a printer for each language."""
