import sys

from pytest_memorybench.cli.main import main

sys.exit(main())
