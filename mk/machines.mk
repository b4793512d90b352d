# Checks of other ways to build, which the tests have no time for. They need root.

.PHONY: check-compilers check-static
check-compilers: all $(BUILD)/tools/verifier_budget
check-static: static

check-compilers check-static: check-%:
	env -u MAKEFLAGS /usr/bin/python3 -m pytest -q -rs tests/slow_$*.py
