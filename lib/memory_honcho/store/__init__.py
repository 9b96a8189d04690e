"""Everything that is kept on this machine. `writer.Writer` is the one way to change a record."""
