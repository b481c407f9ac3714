"""Every Python example in docs/writing-a-problem.md runs, and its assertions hold."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "writing-a-problem.md"
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)
FILES = {found[1]: text for text in EXAMPLES if (found := re.match(r"# (\w+\.py)\n", text))}
SCRIPTS = [text for text in EXAMPLES if text not in FILES.values()]


@pytest.mark.parametrize("number", range(len(SCRIPTS)))
def test_script(number, tmp_path):
    for name, text in {**FILES, "script.py": SCRIPTS[number]}.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    done = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
