"""A program that turns the HTML on stdin into Markdown. Its argument is the page's address.

It is a process of its own because a small page can be made to take gigabytes, and the converter then aborts.
"""

import resource
import sys
from contextlib import suppress

_LIMITS = {resource.RLIMIT_DATA: 512 * 2**20, resource.RLIMIT_CPU: 20, resource.RLIMIT_CORE: 0}
_MOST_CHARS = 5_000_000

if __name__ == "__main__":
    from html_to_markdown import ConversionOptions, convert

    for kind, most in _LIMITS.items():
        with suppress(ValueError):  # A lower limit is in force.
            resource.setrlimit(kind, (most, most))
    options = ConversionOptions(skip_images=True, extract_metadata=False, base_url=sys.argv[1])
    text = convert(sys.stdin.buffer.read().decode(), options).content or ""
    sys.stdout.buffer.write(text[:_MOST_CHARS].encode())
