"""HTML pages: the report and the trace explorer."""
