"""Kills one to three ranks of the k-means example at random moments, in each of many jobs.

    recovery.py BIN_FOLDER FIRST_SEED JOBS

Each job must end by itself, with the result of an undisturbed run. Under three-hosts.sh the ranks are
dealt out to its hosts. Elsewhere every third job starts replacements, which may be killed too.
A seed decides all of a job but the timing.
"""

import contextlib
import os
import random
import re
import select
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path

ARGUMENTS = ["-k", "12", "--points", "40000"]
HANG_SECONDS = 60
SHRINK_SECONDS = 0.005
# A kill is timed from a line of output, so that some fall into a shrink, and some into later worlds.
WORLD_BEGINS = r"kmeans: world (\d+) has"
SHRINK_BEGINS = "kmeans: .* lost"
RANK_DIED = r"ferry run: rank (\d+) .* was killed"
ON_HOSTS = "FERRYTEST_HOSTS" in os.environ
ON_HOST = Path(__file__).resolve().parent.parent / "hosts/on-host.sh"
ANNOUNCE = 'echo "pid $$" >&2; exec "$@"'
DEAL_OUT = 'FERRY_RENDEZVOUS=n1:29400 exec "$0" n$((FERRY_RANK % 3 + 1)) exec "$@"'


class Job:
    def __init__(self, folder, seed, span):
        """The first kill comes within `span` seconds of the first step."""
        self.draw = random.Random(seed)
        self.size = self.draw.randint(2, 6)
        self.respawns = seed % 3 == 0 and not ON_HOSTS
        moments = [(WORLD_BEGINS, span / 2), (SHRINK_BEGINS, SHRINK_SECONDS), (RANK_DIED, span)]
        later = self.draw.choices(moments, k=min(self.draw.randrange(3), self.size - 2))
        self.plan = [(WORLD_BEGINS, span), *later]
        self.due = None  # the time of the next kill
        self.command = [folder / "ferry", "run", "-n", str(self.size)]
        self.command += ["--respawn", "3"] if self.respawns else ["--keep-going"]
        self.command += ["sh", "-c", ANNOUNCE, "sh"]
        self.command += ["sh", "-c", DEAL_OUT, ON_HOST] if ON_HOSTS else []
        self.command += [folder / "kmeans", *ARGUMENTS]
        self.processes = []  # descriptors, which unlike pids never come to mean another process
        self.kills = []  # their times
        self.worlds = []  # the generations that got as far as their first collectives
        self.recoveries = []  # the seconds from the last kill to that point
        self.has_killed_rank_0 = False
        self.lines, self.result = [], []

    def living(self):
        ended = select.select(self.processes, [], [], 0)[0]
        return [process for process in self.processes if process not in ended]

    def hear(self, line):
        self.lines.append(line)
        if found := re.fullmatch(r"pid (\d+)", line):
            with contextlib.suppress(ProcessLookupError):
                self.processes.append(os.pidfd_open(int(found[1])))
        elif found := re.match(WORLD_BEGINS, line):
            self.worlds.append(int(found[1]))
            if self.kills:
                self.recoveries.append(time.monotonic() - self.kills[-1])
        elif re.match(r" *\d+ points ", line):
            self.result.append(line)
        elif found := re.match(RANK_DIED, line):
            self.has_killed_rank_0 |= found[1] == "0"
        if self.plan and not self.due and re.match(self.plan[0][0], line):
            self.due = time.monotonic() + self.draw.uniform(0, self.plan.pop(0)[1])

    def kill(self):
        self.kills.append(time.monotonic())
        with contextlib.suppress(ProcessLookupError, IndexError):
            signal.pidfd_send_signal(self.draw.choice(self.living()), signal.SIGKILL)

    def watch(self, output):
        """Returns whether the job has ended in time."""
        deadline, unfinished = time.monotonic() + HANG_SECONDS, b""
        while (now := time.monotonic()) < deadline:
            if select.select([output], [], [], max((self.due or deadline) - now, 0))[0]:
                if not (more := os.read(output, 1 << 16)):
                    return True
                *lines, unfinished = (unfinished + more).split(b"\n")
                for line in lines:
                    self.hear(line.decode())
            elif self.due:
                self.due = None
                if not self.result:
                    self.kill()
        return False

    def run(self, expected):
        """Returns what was wrong, or None."""
        with subprocess.Popen(self.command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as run:
            in_time = self.watch(run.stdout.fileno())
            if not in_time:
                run.kill()
        left = self.living()
        for process in self.processes:
            os.close(process)
        log = "\n".join(self.lines)
        most_copies = 1 + len(self.kills) * self.has_killed_rank_0
        faults = {
            "it hung": not in_time,
            f"its status is {run.returncode}": run.returncode != 0,
            "a process is left behind": left,
            "a survivor failed": re.search("exited with status|signal (?!9 )", log),
            "two worlds have one generation": len(set(self.worlds)) < len(self.worlds),
            "its result is wrong": self.result not in [expected * (n + 1) for n in range(most_copies)],
        }
        return next((fault for fault, is_so in faults.items() if is_so), None)


def main(folder, first, count):
    began = time.monotonic()
    alone = subprocess.run([folder / "kmeans", *ARGUMENTS], capture_output=True, check=True, text=True)
    span = time.monotonic() - began
    failed, worlds, kills, recoveries = 0, 0, 0, []
    for seed in range(first, first + count):
        # A job counts only if a kill came early enough to need another world.
        for halvings in range(10):
            job = Job(folder, seed, span / 2**halvings)
            fault = job.run(alone.stdout.splitlines())
            if fault or any(job.worlds):
                break
        else:
            fault = "no kill led to another world"
        if fault:
            print(f"seed {seed}: {fault}", *job.lines, sep="\n    ", flush=True)
        failed += bool(fault)
        kills += len(job.kills)
        worlds += len(job.worlds) - 1
        recoveries += [] if job.respawns else job.recoveries
    print(f"{count} jobs from seed {first}, {kills} kills, {worlds} later worlds: {failed} failed")
    if recoveries:
        print(
            "From a kill to the first collective of a smaller world: "
            f"{statistics.median(recoveries):.3f} s in the median, {max(recoveries):.3f} s at most"
        )
    return failed > 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])))
