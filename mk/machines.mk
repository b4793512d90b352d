# Checks on more CPUs, kernels and compilers than the tests have time for. They need root.

.PHONY: check-machines check-compilers check-static
check-machines check-compilers: all
check-static: static

check-machines check-compilers check-static: check-%:
	env -u MAKEFLAGS /usr/bin/python3 -m pytest -q -rs tests/slow_$*.py
