"""The shell that needs only the standard library, and starts fastest."""
