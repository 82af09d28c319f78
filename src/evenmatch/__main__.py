"""The command's entry point."""

from evenmatch.cli import main


def run() -> None:
    main(prog_name="evenmatch")


if __name__ == "__main__":
    run()
