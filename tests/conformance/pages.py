"""The Python examples on a page of the manual. One whose first line is a file's name is a plug-in."""

import re
import subprocess
import sys
from pathlib import Path


def examples(page):
    """The plug-ins by name, and the scripts."""
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    files = {found[1]: block for block in blocks if (found := re.match(r"# (\w+\.py)\n", block))}
    return files, [block for block in blocks if block not in files.values()]


def run_script(script, files, folder):
    for name, text in {**files, "script.py": script}.items():
        (folder / name).write_text(text, encoding="utf-8")
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
