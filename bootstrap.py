"""Set up `.venv` with the locked versions, then run the tests or a spanwatch command.

python bootstrap.py demo
python bootstrap.py test
"""

import compileall
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install() -> None:
    wanted = hashlib.sha256(os.fsencode(ROOT))
    for name in ("requirements.lock", "pyproject.toml"):
        wanted.update((ROOT / name).read_bytes())
    installed = VENV / "installed"
    if installed.exists() and installed.read_text() == wanted.hexdigest():
        return
    print(f"Installing into {VENV}; this takes a few minutes, once.", flush=True)
    venv.create(VENV, with_pip=True)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--no-deps"]
    subprocess.run([*pip, "--requirement", str(ROOT / "requirements.lock")], check=True)
    subprocess.run([*pip, "--editable", str(ROOT)], check=True)
    installed.write_text(wanted.hexdigest())


def main(arguments: list[str]) -> int:
    if not (3, 11) <= sys.version_info < (3, 15):
        sys.exit("spanwatch needs Python 3.11 to 3.14.")
    install()
    # As pip does for a wheel. Python may be set not to cache, and each start would then compile.
    for folder in ("src", "assets", "pipelines", "resources"):
        compileall.compile_dir(ROOT / folder, quiet=1)
    if arguments[:1] == ["test"]:
        # More workers than cores, since several tests mostly wait for the daemon.
        options = "-n4", "--dist=loadfile", "--no-loadscope-reorder"
        return subprocess.call([PYTHON, "-m", "pytest", *options, *arguments[1:]], cwd=ROOT)
    return subprocess.call([PYTHON, "-m", "spanwatch", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
