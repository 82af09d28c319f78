from evenmatch.read.formats.several_files import find_copies  # noqa: F401, E402  # moved

__all__ = ["find_copies"]  # moved
