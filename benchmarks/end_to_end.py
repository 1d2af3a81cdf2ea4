"""The demo, and each station of a thermal project from logs to report and through the studies.

python benchmarks/end_to_end.py [PROJECT]
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from measure import spanwatch


def main(project: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ["NUMBA_CACHE_DIR"] = str(scratch / "kernels")
        print(f"demo, compiling its kernels  {spanwatch('demo', scratch / 'first')}")
        print(f"demo                         {spanwatch('demo', scratch / 'second')}")
        for logs in sorted(Path(project, "thermal").iterdir()) if project else ():
            root = scratch / logs.name
            shutil.copytree(logs, root / "thermal" / logs.name, copy_function=shutil.copyfile)
            shutil.copyfile(logs.parents[1] / "spanwatch.toml", root / "spanwatch.toml")
            cost = spanwatch("run", root)
            megabytes = sum(path.stat().st_size for path in root.glob(".spanwatch/models/*")) / 1e6
            print(f"{logs.name + ', run':28} {cost}  artifacts {megabytes:.0f} MB")
            print(f"{logs.name + ', study':28} {spanwatch('study', root)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
