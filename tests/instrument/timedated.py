"""A Raspberry Pi's clock service, with its habits, in place of this computer's."""

import shutil
from datetime import UTC, datetime

from lidhm.instrument import device


class Timedated:
    def __init__(self, monkeypatch, root):
        self.root, self.time = root, None
        self.ntp, self.synchronised, self.permitted = True, False, True
        self._under_way = False
        monkeypatch.setattr(device, "ROOT", root)
        monkeypatch.setattr(device, "ask", self._ask)
        monkeypatch.delenv("TZ", raising=False)
        self.write("proc/device-tree/model", "Raspberry Pi 4 Model B Rev 1.4\0")
        zones = ("Africa/Nairobi", "America/Argentina/Buenos_Aires", "Europe/London")
        self.write(
            "usr/share/zoneinfo/zone.tab", "# A comment\n" + "\n".join(f"XX\t+00+00\t{z}" for z in zones)
        )
        self.set_zone("Europe/London")
        self.boot("first")

    def write(self, name, text):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def boot(self, name):
        self.write("proc/sys/kernel/random/boot_id", name)

    def set_zone(self, name):
        shutil.rmtree(self.root / "etc", ignore_errors=True)
        (self.root / "etc").mkdir()
        (self.root / "etc/localtime").symlink_to(self.write(f"usr/share/zoneinfo/{name}", ""))

    def _ask(self, *command):
        match [word for word in command if not word.startswith("--")]:
            case ["timedatectl", "show"]:
                return "yes" if self.synchronised else "no"
            case _ if not self.permitted:
                return None
            case ["timedatectl", "set-timezone", name]:
                self.set_zone(name)
            case ["timedatectl", "set-ntp", on]:
                self.ntp, self._under_way = on == "true", True
            case ["timedatectl", "set-time", text] if not self.ntp and not self._under_way:
                self.time = datetime.strptime(text, "%Y-%m-%d %H:%M:%S UTC").replace(tzinfo=UTC)
            case _:
                self._under_way = False
                return None
        return ""
