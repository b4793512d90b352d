# `make check-reports` tries diff's statistics on real runs, and the off-CPU report on PostgreSQL.

.PHONY: check-reports
check-reports: all
	/usr/bin/python3 -B -m pytest -q -s -rs tests/slow_reports.py
