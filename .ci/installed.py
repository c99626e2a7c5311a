"""Use the installed lidhm as a new user would: simulate, analyse and serve, far from any checkout."""

import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

lidhm = str(Path(sys.executable).with_name("lidhm"))

with tempfile.TemporaryDirectory() as folder:
    there = {"cwd": folder, "env": os.environ | {"LIDHM_HOME": f"{folder}/home"}, "text": True}
    scene = ["--width-px", "768", "--height-px", "768", "--cells-per-mm2", "700", "--schizonts-pct", "5"]
    subprocess.run([lidhm, "simulate", "sample.png", *scene], check=True, **there)
    subprocess.run([lidhm, "analyze", "sample.png", "--out", "report"], check=True, **there)
    assert json.loads(Path(folder, "report/result.json").read_bytes())["status"] == "detected"

    serve = [lidhm, "serve", "--simulate", "--port", "0"]
    with subprocess.Popen(serve, stdout=subprocess.PIPE, **there) as service:
        try:
            address = re.search(r"http://\S+/", service.stdout.readline())[0]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            page = direct.open(address, timeout=30).read().decode()
            script = re.search(r'src="/?([^"]+\.js)"', page)[1]
            assert direct.open(address + script, timeout=30).read()
        finally:
            service.terminate()
print("simulate, analyze and serve work")
