"""``python -m bootjack``."""

import sys

from bootjack.cli import main

sys.exit(main())
