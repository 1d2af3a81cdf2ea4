"""All that was ever read from the project's files.

Each version of a file is kept twice in `.spanwatch/history`: as a copy, so that it can be read
again under new settings after the original has gone, and as Parquet, which the chains load. A
description beside them holds the version's rows in the warehouse. A version with a `base` keeps, in
both forms, only what it adds to that earlier version of its file.
"""
