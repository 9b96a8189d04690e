"""The local page. A request becomes calls of `memory.admin`, and a template shows what they return."""
