"""Usage: fleeting.py COUNT. Compiles, runs and frees COUNT functions, whose addresses are used again at once.

Each has the same shape, and a name and a file that hold its number. Its caller's name holds its last digit.
"""

import sys

SOURCE = "def made_{0:06}():\n    for _ in range(1500): pass\n"
callers: "dict[str, object]" = {}
for digit in range(10):
    exec(f"def caller_{digit}(function): function()", callers)

for number in range(int(sys.argv[1])):
    scope: "dict[str, object]" = {}
    exec(compile(SOURCE.format(number), f"file_{number:06}.py", "exec"), scope)
    eval(f"caller_{number % 10}(made)", callers, {"made": scope.pop(f"made_{number:06}")})
