"""The `intentd` command."""

import gc
import sys

from intentd import NEEDS_WSL


def main() -> None:
    if sys.platform == "win32":
        sys.exit(NEEDS_WSL)

    # Callbacks run on every tool call, and cannot wait for the CLI to load.
    if len(sys.argv) == 3 and sys.argv[1] == "callback":
        from intentd.agent_shell import CLIENT_NAMES
        from intentd.agents.window import callback

        if sys.argv[2] in CLIENT_NAMES:
            callback.run(sys.argv[2])
            return

    import atexit

    # Nothing that is loaded here is garbage, and looking it over at the start and at the exit
    # takes a third of a short command's time.
    gc.disable()
    from intentd.cli.main import run

    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    run()


if __name__ == "__main__":
    main()
