version: 1
base_url: http://127.0.0.1:36525
api_key: invented-key
peers:
  telegram:111: ilka
recall_wait_ms: 20000
timeout_seconds: 20.0
