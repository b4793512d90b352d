#!/bin/sh
# Processes that live for less than a sampling period.
for _ in $(seq 700); do
	/bin/true
	ls / >/dev/null
	date >/dev/null
done
