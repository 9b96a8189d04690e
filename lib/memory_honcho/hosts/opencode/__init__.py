"""OpenCode. It runs no commands as hooks, so `plugin.js` does."""
