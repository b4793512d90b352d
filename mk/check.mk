# Checks that take too long for every change.

.PHONY: check-wide
check-wide:
	WIDE=1 scripts/test
