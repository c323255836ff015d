"""One module for each group of commands, with a `register(app)`.

Every module here is imported at each start, so a command imports what is heavy inside its own body.
"""
