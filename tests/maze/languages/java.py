"""Run it as: java -cp DIR -Djava.library.path=DIR Maze MILLISECONDS SPIN [SLEEP_US]

Each leaf spins SPIN times and then sleeps. A SPIN of 0 puts most samples into calls and returns.
A third of the paths run in threads of their own. It prints a line once it has started.
Now and then every method takes a branch that it never took, so its code is deoptimized and compiled again.
"""

import random
import shutil
import subprocess
from pathlib import Path

PATHS = 12

HEADER = """import java.lang.invoke.*;
import java.util.*;
import java.util.concurrent.locks.LockSupport;
import java.util.function.*;
import java.util.stream.*;

public class Maze {
    static long end, sleepNanos;
    static int spin, phase;
    static volatile long sink;
    static final RuntimeException THROWN = new RuntimeException();
    static final List<Integer> ONE = Collections.singletonList(1);
    static abstract class Shape { abstract void go(); }
    static native void bounce(Runnable target);
    static void dispatch(Shape shape) { shape.go(); }
    static void invoke(Runnable target) { target.run(); }
    static java.lang.reflect.Method method(String name) {
        try { return Maze.class.getDeclaredMethod(name); } catch (Exception e) { throw new Error(e); }
    }
    static MethodHandle handle(String name) {
        try { return MethodHandles.lookup().unreflect(method(name)); } catch (Exception e) { throw new Error(e); }
    }
    static void mz_main(Runnable... roots) {
        for (long left; (left = end - System.currentTimeMillis()) > 0; phase = (int) (left / 700 % 4))
            for (Runnable root : roots) root.run();
    }
"""
LEAF = """long x = 1; for (int i = 0; i < spin; i++) x = x * 31 + (x >> 7); sink = x;
        if (sleepNanos > 0) LockSupport.parkNanos(sleepNanos);"""
FOOTER = """    public static void main(String[] args) {{
        System.loadLibrary("maze");
        end = System.currentTimeMillis() + Long.parseLong(args[0]);
        spin = Integer.parseInt(args[1]);
        sleepNanos = args.length > 2 ? 1000 * Long.parseLong(args[2]) : 0;
        for (Runnable root : new Runnable[] {{ {threaded} }}) new Thread(() -> mz_main(root)).start();
        System.out.println("started");
        mz_main({rest});
    }}
}}
"""
NATIVE = """#include <jni.h>
JNIEXPORT void JNICALL Java_Maze_bounce(JNIEnv *env, jclass class, jobject target)
{
    static jmethodID run;
    if (!run)
        run = (*env)->GetMethodID(env, (*env)->FindClass(env, "java/lang/Runnable"), "run", "()V");
    (*env)->CallVoidMethod(env, target, run);
    (*env)->ExceptionCheck(env);
}
"""

# Each way to call {f}: its definition around {body}, and the call.
METHOD = "static void {f}() {{ {body} }}\n"
RUNNABLE = METHOD + "static final Runnable r{n} = Maze::{f};\n"
WAYS = {
    "plain": (METHOD, "{f}();"),
    "synchronized": (
        "static class L{n} {{ static synchronized void {f}() {{ {body} }} }}\n",
        "L{n}.{f}();",
    ),
    "arguments": (
        "static void {f}(long a, long b, long c, long d, long e, long f, long g, double h) {{ {body} }}\n",
        "{f}(1, 2, 3, 4, 5, 6, sink, 8);",
    ),
    "virtual": (METHOD + "static Shape s{n} = new Shape() {{ void go() {{ {f}(); }} }};\n", "dispatch(s{n});"),
    "interface": (RUNNABLE, "invoke(r{n});"),
    "lambda": (METHOD + "static final Consumer<Integer> c{n} = x -> {f}();\n", "ONE.forEach(c{n});"),
    "stream": (
        METHOD + "static final IntUnaryOperator o{n} = x -> {{ {f}(); return x; }};\n",
        "sink = IntStream.of(1).map(o{n}).sum();",
    ),
    "sort": (
        METHOD + "static final Comparator<Integer> c{n} = (a, b) -> {{ {f}(); return 0; }};\n",
        "Arrays.sort(new Integer[] {{ 1, 2 }}, c{n});",
    ),
    "reflection": (
        METHOD + 'static final java.lang.reflect.Method m{n} = method("{f}");\n',
        "try {{ m{n}.invoke(null); }} catch (Exception error) {{ throw new Error(error); }}",
    ),
    "handle": (
        METHOD + 'static MethodHandle h{n} = handle("{f}");\n',
        "try {{ h{n}.invokeExact(); }} catch (Throwable error) {{ throw new Error(error); }}",
    ),
    "thrown": (
        "static void {f}() {{ {body} if (++count{n} % 64 == 0) throw THROWN; }}\nstatic int count{n};\n",
        "try {{ {f}(); }} catch (RuntimeException error) {{ sink = 0; }}",
    ),
    "jni": (RUNNABLE, "bounce(r{n});"),
}


def compile_into(folder: Path) -> None:
    include = Path(shutil.which("javac") or "javac").resolve().parents[1] / "include"
    subprocess.run(["javac", "--release", "8", "-nowarn", "Maze.java"], cwd=folder, check=True)
    command = ["cc", "-O2", "-shared", "-fPIC", f"-I{include}", f"-I{include}/linux", "-olibmaze.so", "maze.c"]
    subprocess.run(command, cwd=folder, check=True)


def build(folder: Path, rng: random.Random) -> list[list[str]]:
    source, paths = [HEADER], []
    for index in range(PATHS):
        ways = ["plain", *rng.choices(list(WAYS), k=rng.randint(4, 30))]
        body, path = LEAF, list[str]()
        for depth, way in reversed(list(enumerate(ways))):
            definition, call = WAYS[way]
            words = {"f": f"mz_{index}_{depth}", "n": f"{index}_{depth}"}
            source.append(definition.format(body=f"{body} if (phase == {rng.randint(1, 12)}) sink++;", **words))
            body = call.format(**words)
            path = ["Java_Maze_bounce"] * (way == "jni") + [words["f"], *path]
        paths.append(["mz_main", *path])
    roots = [f"Maze::{path[1]}" for path in paths]
    threaded, rest = (", ".join(part) for part in (roots[: PATHS // 3], roots[PATHS // 3 :]))
    (folder / "Maze.java").write_text("".join(source) + FOOTER.format(threaded=threaded, rest=rest))
    (folder / "maze.c").write_text(NATIVE)
    compile_into(folder)
    return paths
