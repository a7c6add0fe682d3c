"""Spins 32 distinct functions deep. It stops itself first, for a profiler to attach."""
import os
import signal

# Never outlive a benchmark that was killed.
LIFETIME_SECONDS = 600

exec("".join(f"def level_{n}(): level_{n + 1}()\n" for n in range(1, 32))
     + "def level_32():\n while True: pass\n")
os.kill(os.getpid(), signal.SIGSTOP)
signal.alarm(LIFETIME_SECONDS)
globals()["level_1"]()
