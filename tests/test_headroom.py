"""The BPF programs leave room to grow, under the strictest verifier."""

from harness import BUILD

LIMITS = {"instructions": 1_000_000, "stack": 512, "calls": 8}


def test_a_fifth_of_each_limit_is_free_on_linux_6_1(vm):
    objects = [vm.add(path).name for path in BUILD.glob("bpf/**/*.o") if "unlinked" not in path.name]
    vm.add(BUILD / "tools" / "verifier_budget")
    output = vm.run(f"verifier_budget {' '.join(objects)}", cpu="none", kernel="6.1", smp=1).stdout
    print(output)
    usage = [(name, dict(zip(rest[::2], map(int, rest[1::2])))) for name, *rest in map(str.split, output.splitlines())]
    sample = dict(usage)["on_sample"]
    assert sample["calls"] > 2 and sample["stack"] > 100, "the figures were misread"
    for name, used in usage:
        for resource, limit in LIMITS.items():
            assert used[resource] <= limit * 4 / 5, f"{name} uses {used[resource]} of {limit} {resource}"
