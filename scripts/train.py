"""`hf-symbolic train` as a script: accelerate launch scripts/train.py CORPUS --out RUN [flags]"""

import sys

from hf_symbolic.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
