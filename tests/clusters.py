"""What the tests that start a dask cluster share."""

#: Even with no dashboard, a scheduler serves HTTP on port 8787. Two tests may start one at the same time.
ANY_PORT = {"dashboard_address": "127.0.0.1:0"}
