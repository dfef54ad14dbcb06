"""The race's arithmetic, and a short race of Ferry alone: test_race.py BUILD WRONG_SUM_PLUGIN"""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

from cells import SETTINGS, Pattern, draw_lengths
from field import HERE, Contestant, Course, entrant
from race import Timed, race
from results import Batch, Row, plot, row_of, summary, table, worst_first

NEAR, FAR = (0.05, 0.05), (0.22, 0.22)
FIELD = [Contestant("A"), Contestant("B"), Contestant("Ferry <1>", is_ferry=True)]
ROWS = [Row("bcast 8 B", 0.05, [8, 4, 2], 3), Row("bcast 1 KiB", 0.05, [8, 9, 1], 3)]


def run(*options: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-B", str(HERE / "race.py"), *options, "--build", sys.argv[1]]
    command += ["--peers", "--turns", "1", "--milliseconds", "0"]
    return subprocess.run(command, check=False, capture_output=True, text=True)


class Race(unittest.TestCase):
    def test_only_like_hops_are_compared(self) -> None:
        peer = [Batch(0, 9, FAR), Batch(0, 5, (0.05, 0.22))]
        ours = [Batch(0, 1, NEAR), Batch(0, 1, NEAR), Batch(0, 3, FAR)]
        self.assertEqual(row_of("bcast:8", [peer, ours]), Row("bcast 8 B", 0.22, [9, 3], 1))
        self.assertEqual(row_of("bcast:8", [peer[:1], ours[:2]]), Row("bcast 8 B", 0.05, [9, 1], 0))

    def test_a_turn_counts_once_however_many_batches_it_has(self) -> None:
        lucky = [Batch(0, 1, NEAR)] * 50
        for hops in (NEAR, FAR):
            usual = [Batch(turn, 4, hops) for turn in (1, 2, 3)]
            row = row_of("sgd:0", [lucky + usual])
            self.assertEqual(row.times, [4])

    def test_only_cells_without_a_common_state_get_more_turns(self) -> None:
        asked = []

        def round_of(turn: int, cells: list[str]) -> list[Timed]:
            asked.append("".join(cells))
            drifting = {"a": NEAR, "b": NEAR if turn == 3 else FAR, "c": FAR}
            return [
                [(cell, Batch(turn, 2, NEAR)) for cell in cells],
                [(cell, Batch(turn, 1, drifting[cell])) for cell in cells],
            ]

        rows = race(["a", "b", "c"], 2, 1000, round_of)
        self.assertEqual(asked, ["abc"] * 2 + ["bc"] * 4)
        self.assertEqual([row.turns for row in rows], [2, 1, 0])
        asked.clear()
        race(["a", "b", "c"], 2, 0, round_of)
        self.assertEqual(asked, ["abc"] * 2)

    def test_ratios_are_against_each_rows_fastest_peer(self) -> None:
        lines = table(FIELD, ROWS).splitlines()
        self.assertEqual(lines[2], "| bcast 8 B | 0.05 | 8.00 | 4.00 | 2.00 (2.00×) |")
        last = "| Ferry <1> | the fastest MPI | 2 | 0 | 4.00× | 2.00× (bcast 8 B) |"
        self.assertEqual(summary(FIELD, ROWS).splitlines()[2:], [last])
        self.assertEqual(worst_first(FIELD, ROWS[::-1]), ROWS)

    def test_two_builds_are_compared_in_the_cells_that_both_have(self) -> None:
        field = [Contestant("Old", is_ferry=True), Contestant("New", is_ferry=True, rival="Old")]
        rows = [Row("create", 0, [None, 1], 3), Row("dup", 0, [1, 2], 3)]
        last = "| New | Old | 1 | 1 | 0.50× | 0.50× (dup) |"
        self.assertEqual(summary(field, rows).splitlines()[2:], [last])

    def test_lengths_follow_the_seed_and_are_no_powers_of_two(self) -> None:
        def draw(name: str, seed: int) -> tuple[int, ...]:
            return tuple(draw_lengths(Pattern(f"messages/{name}", 4, 0), SETTINGS["heap"], seed))

        self.assertEqual(draw("halo", 1), draw("halo-overlap", 1))
        drawn = {draw("halo", seed) for seed in range(200)}
        self.assertEqual(len(drawn), 200)
        for lengths in drawn:
            self.assertTrue(24 <= lengths[0] < 460 and 150_000 < lengths[3] <= 3_000_000, lengths)
            self.assertTrue(all(n % 4 == 0 and n.bit_count() > 1 for n in lengths), lengths)

    def test_the_plot_has_a_dot_for_each_ratio(self) -> None:
        picture = ElementTree.fromstring(plot(FIELD, ROWS))
        tick = next(text.get("x") for text in picture if text.text == "8×")
        dots = picture.findall("{*}circle")
        self.assertEqual((len(dots), dots[-1].get("cx")), (3, tick))

    def test_every_pattern_runs_and_is_right(self) -> None:
        for setting in (["heap", "-n", "3", "--patterns", "*"], ["classic", "-n", "4"]):
            options = [*setting, "--bytes", "4092"]
            cells = run(*options, "--list").stdout.split()
            with tempfile.TemporaryDirectory() as folder:
                svg = Path(folder) / "race.svg"
                done = run(*options, "--svg", str(svg))
                self.assertEqual(done.returncode, 0, done.stderr)
                self.assertIn("gather 4,092 B", svg.read_text(encoding="utf-8"))
            self.assertEqual(len(done.stdout.strip().splitlines()), 2 + len(cells))
            self.assertIn("need more --turns", done.stderr)

    def test_a_wrong_result_gets_no_time(self) -> None:
        build = Path(sys.argv[1])
        who = entrant(Course(2, "memory", build / "benchmarks" / "contestants"), "heap", build, "")
        ranks = [
            str(build / "bin" / "ferry"),
            "run",
            "-n",
            "2",
            "--backend",
            f"{sys.argv[2]},inmem",
        ]
        command = [*ranks, who.program, "-", "heap", "2", "0", "collectives/allreduce:100"]
        done = subprocess.run(command, check=False, capture_output=True, text=True)
        self.assertIn("a result of collectives/allreduce:100 is wrong", done.stderr)
        self.assertNotIn("allreduce:100", done.stdout)

    def test_what_cannot_race_is_refused(self) -> None:
        for options, why in (
            (["classic", "-n", "3"], "even number of ranks"),
            (["--patterns", "hallo"], "no pattern hallo"),
            (["--bytes", "7"], "multiples of 4"),
        ):
            done = run(*options)
            self.assertEqual(done.returncode, 1)
            self.assertIn(why, done.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
