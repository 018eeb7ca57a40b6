"""Asking Codex itself whether it would run our callbacks."""

from pathlib import Path

import intentd
from intentd.agents.codex.install import TRUST_CALLBACKS, TRUST_FOLDER, Codex
from intentd.install import callback_entries, files
from intentd.install.doctor import programs
from intentd.install.doctor.finding import Finding
from intentd.install.doctor.programs import Misbehaved


def check(site: Codex, folder: Path) -> Finding:
    try:
        with programs.started([site.program, "app-server"], folder) as codex:
            codex.call("initialize", clientInfo={"name": "intentd", "version": intentd.__version__})
            codex.send({"method": "initialized"})
            listing = codex.call("hooks/list", cwds=[str(folder)])["data"][0]
        ours = [
            each
            for each in listing["hooks"]
            if callback_entries.command_of(each)
            and files.real(Path(each["sourcePath"])) == files.real(site.callbacks_file)
        ]
        untrusted = [each for each in ours if each["trustStatus"] not in ("trusted", "managed")]
        disabled = [each for each in ours if not each["enabled"]]
    except (Misbehaved, LookupError):
        # Its own words are left out, since they can quote a line of the user's settings.
        fix = "Run `codex` to see whether it starts; upgrade it if it does."
        return Finding("fail", "trust", "`codex app-server` did not list its callbacks", fix)
    if not ours:
        if any(str(site.callbacks_file) in str(each) for each in listing.get("warnings", ())):
            fix = "Open Codex, which names the fault, and correct the file."
            return Finding("fail", "trust", f"Codex rejects {site.callbacks_file}", fix)
        fix = TRUST_FOLDER if site.project else "Open /hooks in Codex to see why."
        return Finding("fail", "trust", f"Codex does not load {site.callbacks_file}", fix)
    if untrusted:
        detail = f"Codex skips {len(untrusted)} of our {len(ours)} callbacks as untrusted"
        return Finding("fail", "trust", detail, TRUST_CALLBACKS)
    if disabled:
        detail = f"{len(disabled)} of our {len(ours)} callbacks are switched off"
        return Finding("fail", "trust", detail, "Switch them on with /hooks in Codex.")
    return Finding("ok", "trust", f"Codex trusts our {len(ours)} callbacks")
