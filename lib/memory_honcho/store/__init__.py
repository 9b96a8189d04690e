"""Everything that is kept on this machine. `writer.Writer.commit` is the one way to change a record."""
