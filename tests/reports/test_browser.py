import json
import os
import re
import shutil
import subprocess

import pytest

from harness import reports

BROWSER = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
# Frames give exact widths, where a headless window cannot be as narrow as a phone.
FRAMES = """<iframe src="report.html" width="1280" height="800"></iframe>
<iframe src="report.html" width="375" height="800"></iframe>
<script>
onload = () => { document.title = JSON.stringify([...document.querySelectorAll("iframe")].map(frame => {
  const page = frame.contentDocument, images = [...page.images];
  return {
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: images.length,
    broken: images.filter(image => !image.naturalWidth).length,
    scale: Math.min(...images.map(image => image.width / image.naturalWidth)),
    answer: page.querySelector("#which-rule-to-use p").getBoundingClientRect().bottom,
    table: page.querySelector("table").getBoundingClientRect().bottom,
    figure: images[0].getBoundingClientRect().bottom,
  };
})) }</script>"""


@pytest.mark.slow
@pytest.mark.skipif(BROWSER is None, reason="no Chromium or Chrome on the PATH")
def test_the_report_fits_a_laptop_and_a_phone(sweep, tmp_path):
    reports.write_report(sweep, tmp_path)
    (tmp_path / "frames.html").write_text(FRAMES)
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [
        BROWSER,
        *FLAGS.split(),
        *["--no-sandbox"] * as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    page = subprocess.run([*command, (tmp_path / "frames.html").as_uri()], capture_output=True, timeout=120)
    laptop, phone = json.loads(re.search(rb"<title>(.*)</title>", page.stdout)[1])
    for view in (laptop, phone):
        assert view["images"] > 12
        assert (view["overflow"], view["broken"]) == (0, 0)
        assert view["scale"] > 0.9
        assert view["answer"] < 800
    assert laptop["table"] < 800 and laptop["figure"] < 800
