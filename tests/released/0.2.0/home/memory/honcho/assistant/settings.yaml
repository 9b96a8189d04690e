version: 1
base_url: http://127.0.0.1:43505
peer_name: ilka
recall_wait_ms: 20000
timeout_seconds: 20.0
learn_base_url: http://127.0.0.1:39853/v1
learn_with: scripted
keep_days: 30
