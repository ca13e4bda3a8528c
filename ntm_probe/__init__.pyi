from .errors import ProbeError as ProbeError
