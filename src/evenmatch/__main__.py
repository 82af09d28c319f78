"""The command's entry point. It answers a bare --help without importing click."""

import gc
import sys

HELP = """\
Usage: evenmatch [OPTIONS] COMMAND [ARGS]...

  Does a biometric system work equally well for everyone? Plan, run and report
  an evaluation to ISO/IEC 19795-10.

Commands:
  demo      Run a synthetic study, and leave its files and plan to imitate.
  evaluate  Measure the differentials, and write the report.
  init      Draft a commented plan, from your files or from nothing.
  check     Audit a plan against the standard, before there are data.
  size      Work out how many people a study needs.
  compare   Compare systems by their published rates or their results.
  report    Render reports again from a results.json.
  simulate  Write a synthetic study with known true rates.

Options:
  --version   Show the version and exit.
  -h, --help  Show this message and exit. After a command, show its options."""


def run() -> None:
    if sys.argv[1:] in (["--help"], ["-h"]):
        print(HELP)
        return
    from evenmatch.cli import main

    # The collector would search the libraries' many objects for cycles, during imports and again at exit.
    gc.set_threshold(100_000)
    try:
        main(prog_name="evenmatch")
    finally:
        gc.freeze()


if __name__ == "__main__":
    run()
