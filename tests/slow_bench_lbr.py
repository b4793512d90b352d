"""`lbrstack bench` with an LBR. It starts 17 recorders in the VM, so only `make check-bench-lbr` runs it."""

import json


def test_bench_measures_the_lbr_and_its_cost_for_each_switch(vm):
    command = "lbrstack bench --rounds=3 --run-time=200ms -F 200 --load=shallow --method=lbr --format=json"
    results = json.loads(vm.run(command, timeout=1800).stdout)
    assert results["is_emulated"] and results["event"] == "cycles" and results["lbr_switch_ns"] is not None
    assert results["loads"][0]["methods"][0]["samples"] > 0
