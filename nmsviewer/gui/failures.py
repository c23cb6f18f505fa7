"""Say what went wrong, and carry on."""

import traceback

from nmsviewer.model import InputError


def describe(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory for that. What is open is unchanged."
    traceback.print_exception(error)
    first_line = str(error).partition("\n")[0]
    return (
        f"An unexpected error occurred ({type(error).__name__}: {first_line}). "
        "What is open is unchanged, and can still be saved."
    )
