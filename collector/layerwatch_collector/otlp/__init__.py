"""OTLP over HTTP and gRPC: decoding and replies. Knows nothing of storage."""
