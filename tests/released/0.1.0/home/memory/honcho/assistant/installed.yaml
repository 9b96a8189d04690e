version: 1
peer_name: ilka
enable_tools: true
