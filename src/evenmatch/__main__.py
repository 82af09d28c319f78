"""The command's entry point."""

from evenmatch.cli import main


def run() -> None:
    """Run the command line, under the same name whether it was started as a script or with `python -m`."""
    main(prog_name="evenmatch")


if __name__ == "__main__":
    run()
