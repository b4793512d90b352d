"""Lines for the scripts that run on an emulated hybrid CPU."""

# Moves the maze between CPU 0, a P-core, and CPU 1, an E-core, for as long as it runs.
RECORD_MOVING_MAZE = """
lbrstack record --no-debug-info -c 100003 -o moved.data -- bash -c '
    ./maze 3 400000 &
    for ((turn = 0; ; turn++)); do taskset -pc $((turn % 2)) $! || break; read -rt 0.02 <><(:); done &>/dev/null'
"""
