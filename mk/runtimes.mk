# The releases of Python, Java and Node that Debian lacks. They come from conda-forge, through micromamba.

.PHONY: check-runtimes
check-runtimes: all
	/usr/bin/python3 -B -m pytest -q -rsP -m runtimes
