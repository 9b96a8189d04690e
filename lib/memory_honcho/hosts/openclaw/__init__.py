"""OpenClaw: a JavaScript plugin in the host, and one Python child that it speaks to over stdio."""

ID = "memory-honcho"
