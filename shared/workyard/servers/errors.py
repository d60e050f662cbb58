class ServerError(Exception):
    """A private server cannot do what was asked. The message says why and what to do."""
