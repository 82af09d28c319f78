"""Ctrl-C, forks and the end of the command, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs signals and forks")


def output_of(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120).stdout


def test_ctrl_c_ends_a_pass_that_would_never_end():
    script = """
import os, signal, time
signal.signal(signal.SIGINT, signal.default_int_handler)
from evenmatch.read.trials.model import Source
from evenmatch.tally.runner import LocalRunner
class Endless:
    def read(self, part):
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGINT)
        while True:
            yield 0
try:
    LocalRunner().run_pass(Source(Endless(), [0], "endless"), set, "Counting")
except KeyboardInterrupt:
    print("stopped")
"""
    assert output_of(script) == "stopped\n"


def test_a_forked_child_works_until_its_parent_has_run_and_then_says_why():
    script = """
import os, signal, evenmatch, polars
rates = polars.DataFrame({"system": ["a", "a"], "group": ["F", "M"], "fnmr": [0.1, 0.2]})
compare = evenmatch.compare
def in_child():
    if os.fork():
        return os.wait()
    signal.alarm(60)
    try:
        print(compare(rates).rates.height, flush=True)
    except evenmatch.InputError as error:
        print(error.remedy, flush=True)
    os._exit(0)
in_child()
compare(rates)
in_child()
"""
    before, after = output_of(script).splitlines()
    assert before == "2" and '"spawn"' in after


ENDING = """
import atexit, sys, threading
sys.stdout = open(1, "w", closefd=False)  # It is buffered, whatever the environment says.
import evenmatch.__main__, evenmatch.cli
def command(prog_name):
    atexit.register(print, "handler")
    threading.Timer(0.1, print, ["thread"]).start()
    print("command")
    sys.exit(3)
evenmatch.cli.main = command
evenmatch.__main__.run()
"""


def test_the_command_ends_with_its_status_after_threads_and_handlers_and_loses_no_output():
    run = subprocess.run([sys.executable, "-c", ENDING], capture_output=True, text=True)
    assert (run.returncode, run.stdout.split()) == (3, ["command", "thread", "handler"])


def test_the_command_fails_if_its_last_output_cannot_be_written():
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([sys.executable, "-c", ENDING], stdout=full, stderr=subprocess.PIPE, text=True)
    assert run.returncode == 120 and "could not be written" in run.stderr
