"""Records the example responses of `openapi.yaml` from the demo. Only `make openapi` and a test run it."""
