"""The service as a technician meets it: `lidhm serve --simulate`, driven over HTTP. Linux only.

python benchmarks/service.py [kills memory answers first history] [--side-px N]
"""

import argparse
import json
import random
import re
import shutil
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
import urllib.request
from contextlib import closing, suppress
from http.client import HTTPException
from pathlib import Path

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[1]))

from lidhm.files.images import read_holograms
from lidhm.records.database import Database
from lidhm.records.index import Index
from lidhm.records.shelf import Shelf
from tests.web.service import serving, settle_in, until

KILLS, CAPTURES, LARGE_HISTORY = 50, 200, 10_000


class Client:
    def __init__(self, address):
        self.address = address
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def __call__(self, path, method="GET", **body):
        data = None if method == "GET" else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.address}api/{path}", data, method=method)
        with self._opener.open(request) as response:
            content = response.read()
            return json.loads(content) if response.headers.get_content_subtype() == "json" else content

    def ms(self, path, method="GET", **body):
        start = time.perf_counter()
        self(path, method, **body)
        return 1000 * (time.perf_counter() - start)

    def capture(self, seen=lambda job: None, **order):
        return self.run("captures", seen, **order)

    def run(self, path, seen=lambda job: None, **body):
        job = self(path, "POST", **body)
        while job["state"] == "running":
            time.sleep(0.01)
            seen(job := self(f"jobs/{job['id']}"))
        assert job["state"] == "done" or "stays as it was" in job["message"], job
        return job["record"]

    def settled(self):
        until(lambda: self("status")["warm"])
        until(
            lambda: all(each["state"] in ("done", "failed") for each in self("records?limit=500")["records"])
        )
        return self


def kills(home):
    """SIGKILL at a random moment of captures, reviews and new analyses. The page cache survives that."""
    results = {}
    chance, frames, verdicts, interrupted = random.Random(0), {}, set(), 0
    with serving(home) as (_, address):
        api, start = Client(address).settled(), time.perf_counter()
        api.capture()
        capture_s = time.perf_counter() - start
    for kill in range(KILLS):
        with serving(home) as (process, address):
            api = Client(address).settled()
            api("simulator", "POST", slide="infected")
            threading.Timer(chance.uniform(0, 4 * capture_s), process.kill).start()
            with suppress(OSError, HTTPException):
                for turn in range(1000):
                    name = f"{kill}-{turn}"
                    number = api.capture(
                        lambda job, name=name: frames.update({job["record"]: name}), sample_id=name
                    )
                    results[number] = api(f"records/{number}")["automatic"]
                    for cell in api(f"records/{number}/cells")[:1]:
                        api(f"records/{number}/cells/1/{cell['cell']}", "PUT", infected=False)
                        verdicts.add((number, cell["cell"]))
                    if chance.random() < 0.5:
                        api.capture(add_to=number)
                    else:
                        api.run(f"records/{number}/analysis")
            assert process.wait() == -9
        with closing(sqlite3.connect(f"file:{home}/records/records.sqlite?mode=ro", uri=True)) as index:
            interrupted += index.execute("SELECT total(waiting OR NOT settled) FROM records").fetchone()[0]
    frames.pop(None)
    with serving(home) as (_, address):
        api = Client(address).settled()
        records = {each["number"]: each for each in api("records?limit=500")["records"]}
        lost = sum(records.get(number, {}).get("sample_id") != name for number, name in frames.items())
        kept = {
            (n, cell["cell"])
            for n in records
            for cell in api(f"records/{n}/cells")
            if cell["infected"] is False
        }
        changed = sum(api(f"records/{n}/analyses")[0]["automatic"] != given for n, given in results.items())
        whole = sum(
            record["state"] == "done"
            and b"</html>"
            in api(f"records/{number}/{'reviewed' if record['reviewed'] else 'automatic'}/report.html")
            and bool(next(read_holograms(home / f"records/samples/{number:06}/field-1/frame.tif", {})))
            for number, record in records.items()
        )
    folders = len(list(home.glob("records/samples/*")))
    print(f"{KILLS} kills: lost {lost} of {len(frames)} acknowledged frames", end=" ")
    print(f"and {len(verdicts - kept)} of {len(verdicts)} verdicts;", end=" ")
    print(f"{changed} of {len(results)} results changed")
    print(f"  {interrupted:.0f} records were unfinished at a kill; {whole} of {folders} are whole at the end")
    return not lost and not changed and verdicts <= kept and whole == folders


def memory(home):
    with serving(home) as (process, address):
        api, used_mb = Client(address).settled(), []
        for _ in range(CAPTURES):
            number = api.capture()
            until(lambda number=number: api(f"records/{number}")["state"] == "done")
            used_mb.append(
                int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) / 1000
            )
    early, late = statistics.median(used_mb[20:40]), statistics.median(used_mb[-20:])
    print(f"Memory: {early:.0f} MB over captures 21 to 40, {late:.0f} MB over the last 20 of {CAPTURES}")
    return late < 1.1 * early


def answers(home):
    with serving(home) as (_, address):
        api, times_ms = Client(address).settled(), []
        api.capture()
        for _ in range(5):
            api.capture(
                lambda job: times_ms.extend(map(api.ms, ("status", "records", "records/1/pictures/1")))
            )
    print(f"During captures and analyses: {len(times_ms)} answers,", end=" ")
    print(f"median {statistics.median(times_ms):.0f} ms, slowest {max(times_ms):.0f} ms")
    return max(times_ms) < 200


def first(home):
    """From the stored frame to the result, since simulating the sample is no part of the instrument."""
    ratios = []
    for start in range(3):
        (fresh := home / f"start-{start}").mkdir()
        shutil.copy(home / "instrument.toml", fresh)
        with serving(fresh) as (_, address):
            times_s = [_analysis_s(Client(address).settled()) for _ in range(10)]
        ratios.append(f"{times_s[0] / times_s[9]:.2f} ({times_s[0]:.2f} s)")
    print(f"The first analysis against the tenth, in three fresh installations: {', '.join(ratios)}")
    return True


def _analysis_s(api):
    stored = []
    api.capture(lambda job: job["record"] and stored.append(time.perf_counter()))
    return stored[-1] - stored[0]


def history(home):
    """The large history repeats one real record's row, under a thousand sample IDs."""
    with serving(home) as (_, address):
        api = Client(address).settled()
        api("simulator", "POST", slide="infected")
        for _ in range(3):
            api.capture(sample_id="s1")
        small = _feature_times(api)
        with closing(Database(home / "records/records.sqlite")) as database:
            index = Index(database, Shelf(home / "records").load)
            model = index.get(2)
            index.put(
                *(
                    (replace(model, number=n, entry=replace(model.entry, sample_id=f"s{n % 1000}")), "")
                    for n in range(4, LARGE_HISTORY + 1)
                )
            )
        large = _feature_times(api)
    print(f"{'Median of 7, in ms':40}{'3 records':>12}{f'{LARGE_HISTORY:,}':>10}{'ratio':>8}")
    for name, small_ms in small.items():
        print(f"{name:40}{small_ms:12.1f}{large[name]:10.1f}{large[name] / small_ms:8.1f}")
    return True


def _feature_times(api):
    verdict = f"records/1/cells/1/{api('records/1/cells')[0]['cell']}"
    turns = (False, None) * 3 + (False,)
    times = {"PUT a verdict": statistics.median(api.ms(verdict, "PUT", infected=each) for each in turns)}
    start = time.perf_counter()
    api(verdict, "PUT", infected=True)
    until(lambda: api("records/1")["reviewed"])
    times["From a verdict to its count (once)"] = 1000 * (time.perf_counter() - start)
    until(lambda: api("records/1")["state"] == "done")
    api.settled()
    of_record = ("", "/cells", "/series", "/pictures/1", "/reviewed/report.html")
    paths = ("status", "recent", "records", "records?q=absent", *(f"records/1{part}" for part in of_record))
    for path in (*paths, "calibrations", "device", "exports/results.csv", "exports/labels.csv"):
        times[f"GET {path}"] = statistics.median(api.ms(path) for _ in range(7))
    return times


def main():
    parts = {part.__name__: part for part in (kills, memory, answers, first, history)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--side-px", type=int, default=512, help="of the simulated frames")
    chosen, met = parser.parse_args(), []
    print(f"Simulated frames of {chosen.side_px} × {chosen.side_px} pixels")
    for name in chosen.parts:
        with tempfile.TemporaryDirectory() as folder:
            met.append(parts[name](settle_in(Path(folder), chosen.side_px)))
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
