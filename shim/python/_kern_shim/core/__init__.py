"""The protocol, the request loop and output. Imports nothing from `compat` or from a shell."""
