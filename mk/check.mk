# Checks that take too long for every change.

.PHONY: check-wide check-compat
check-wide:
	WIDE=1 scripts/test

check-compat: all
	/usr/bin/python3 -B -m pytest -q tests/slow_compat.py
