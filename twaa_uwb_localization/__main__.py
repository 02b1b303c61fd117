import sys

from twaa_uwb_localization.cli.main import main

sys.exit(main())
