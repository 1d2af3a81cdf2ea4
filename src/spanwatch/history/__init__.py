"""All that was ever read from the project's files, in `.spanwatch/history`.

Each input folder has one log. A file that has changed adds a version to it, with the bytes that are
new (`copies`) and the rows that are new or changed (`changes`). The chains load the rows. The bytes
are there to be read again under new settings (`replay`), also after the file has gone.
"""
