"""`python -m spanwatch`."""

import sys

from spanwatch.cli.main import main

sys.exit(main())
