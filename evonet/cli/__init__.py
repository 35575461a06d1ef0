"""The evonet command."""
