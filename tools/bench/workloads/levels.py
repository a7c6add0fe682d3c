"""levels.py [DEPTH]: spins below distinct functions. It stops first, for a profiler to attach."""
import os
import signal
import sys

# Never outlive a benchmark that was killed.
LIFETIME_SECONDS = 600
DEPTH = int(sys.argv[1]) if sys.argv[1:] else 32

exec("".join(f"def level_{n}(): level_{n + 1}()\n" for n in range(1, DEPTH))
     + f"def level_{DEPTH}():\n while True: pass\n")
os.kill(os.getpid(), signal.SIGSTOP)
signal.alarm(LIFETIME_SECONDS)
globals()["level_1"]()
