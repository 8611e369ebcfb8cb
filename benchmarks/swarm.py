"""Foraging ants, and slime mould, each written as a user would write it."""

import math
import time
from functools import partial

import numpy as np

import smlab
from benchmarks.harness import best, timed
from smlab import space

SIZE, NEST, FOOD = 256, 1, 2
DIRECTIONS = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]


def terrain():
    x, y = np.ogrid[:SIZE, :SIZE]
    ground = np.zeros((SIZE, SIZE), np.int8)
    ground[(x - 128) ** 2 + (y - 128) ** 2 <= 25] = NEST
    for cx, cy in [(98, 128), (158, 128), (128, 98), (128, 158)]:
        ground[(x - cx) ** 2 + (y - cy) ** 2 <= 64] = FOOD
    return ground


def pull(trail, ant, turn):
    dx, dy = DIRECTIONS[(ant.heading + turn) % 8]
    return (0.05 + trail.sense(ant, dx, dy)) ** 2


class Ant(space.Swarm):
    x: int = 128
    y: int = 128
    heading: int = 0
    carrying: bool = False
    strength: float = 1.0

    def start(ant, world):
        ant.heading = world.randrange(8)

    def step(ant, world):
        follow = world.home if ant.carrying else world.food
        turn = world.choose((pull(follow, ant, -1), pull(follow, ant, 0), pull(follow, ant, 1))) - 1
        ant.heading = (ant.heading + turn) % 8
        dx, dy = DIRECTIONS[ant.heading]
        world.ground.move(ant, dx, dy)
        here = world.ground.sample(ant.x, ant.y)
        ant.strength = 1.0 if here else ant.strength * 0.97
        if here and here == (NEST if ant.carrying else FOOD):
            world.count("delivered", ant.carrying)
            ant.carrying = not ant.carrying
            ant.heading = (ant.heading + 4) % 8
        mark = world.food if ant.carrying else world.home
        mark.deposit(ant.x, ant.y, ant.strength)


def colony(n):
    board = smlab.Board(seed=0)
    space.add_field(board, "ground", SIZE, values=terrain(), wrap=True)
    for name in ("home", "food"):
        space.add_field(board, name, SIZE, evaporation=0.02, diffusion=0.2, wrap=True)
    board.add(Ant, n)
    board.run(0)
    return board


def with_smlab(n, steps):
    return n * steps / timed(colony(n).run, steps)


def spread(field):
    around = sum(np.roll(field, shift, axis) for shift in (1, -1) for axis in (-2, -1))
    field[...] = 0.98 * (0.8 * field + 0.05 * around)


def with_numpy(n, steps):
    rng, field, ground = np.random.default_rng(0), np.zeros((2, SIZE, SIZE)), terrain()
    x, y, heading = np.full(n, 128), np.full(n, 128), rng.integers(8, size=n)
    carrying, strength, delivered = np.zeros(n, int), np.ones(n), 0
    dx, dy = np.array(DIRECTIONS).T
    start = time.process_time()
    for _ in range(steps):
        left, ahead, right = [
            (0.05 + field[1 - carrying, (x + dx[h]) % SIZE, (y + dy[h]) % SIZE]) ** 2
            for h in [(heading + turn) % 8 for turn in (-1, 0, 1)]
        ]
        mark = rng.random(n) * (left + ahead + right)
        heading = (heading - 1 + (mark >= left) + (mark >= left + ahead)) % 8
        x, y = (x + dx[heading]) % SIZE, (y + dy[heading]) % SIZE
        here = ground[x, y]
        strength = np.where(here > 0, 1.0, strength * 0.97)
        arrived = here == FOOD - carrying
        delivered += int(carrying[arrived].sum())
        carrying, heading = carrying ^ arrived, (heading + 4 * arrived) % 8
        np.add.at(field, (carrying, x, y), strength)
        spread(field)
    return n * steps / (time.process_time() - start)


def with_mesa(n, steps):
    import mesa
    from mesa.discrete_space import CellAgent, OrthogonalMooreGrid

    class MesaAnt(CellAgent):
        def __init__(self, model):
            super().__init__(model)
            self.cell = model.grid[128, 128]
            self.heading, self.carrying, self.strength = self.random.randrange(8), 0, 1.0

        def step(self):
            model, links = self.model, self.cell.connections
            follow = model.layers[1 - self.carrying]
            cells = [links[DIRECTIONS[(self.heading + turn) % 8]] for turn in (-1, 0, 1)]
            left, ahead, right = [(0.05 + follow.item(cell.coordinate)) ** 2 for cell in cells]
            mark = self.random.random() * (left + ahead + right)
            turn = -1 if mark < left else 0 if mark < left + ahead else 1
            self.heading, self.cell = (self.heading + turn) % 8, cells[turn + 1]
            place = cells[turn + 1].coordinate
            here = model.ground.item(place)
            self.strength = 1.0 if here else self.strength * 0.97
            if here and here == (NEST if self.carrying else FOOD):
                model.delivered += self.carrying
                self.carrying, self.heading = 1 - self.carrying, (self.heading + 4) % 8
            model.layers[self.carrying][place] += self.strength

    class Colony(mesa.Model):
        def __init__(self):
            super().__init__(rng=0)
            self.grid = OrthogonalMooreGrid((SIZE, SIZE), torus=True, random=self.random)
            self.layers = [self.grid.create_property_layer(name).data for name in ("home", "food")]
            self.ground, self.delivered = terrain(), 0
            MesaAnt.create_agents(self, n)

        def step(self):
            self.agents.do("step")
            for layer in self.layers:
                spread(layer)

    return n * steps / timed(Colony().run_for, steps)


def smell(cell, world, offset):
    angle = cell.angle + offset
    return world.slime.sense(cell, 9 * math.cos(angle), 9 * math.sin(angle))


class Mould(space.Swarm):
    angle: float = 0.0

    def start(cell, world):
        cell.x, cell.y, cell.angle = world.uniform(0, SIZE), world.uniform(0, SIZE), world.uniform(0, math.tau)

    def step(cell, world):
        left, ahead, right = smell(cell, world, 0.4), smell(cell, world, 0.0), smell(cell, world, -0.4)
        if ahead < max(left, right):
            cell.angle += 0.4 if left > right else -0.4
        world.slime.move(cell, math.cos(cell.angle), math.sin(cell.angle))
        world.slime.deposit(cell.x, cell.y, 1.0)


def mould_with_smlab(n, steps):
    board = smlab.Board(seed=0)
    space.add_field(board, "slime", SIZE, evaporation=0.02, diffusion=0.2, wrap=True)
    board.add(Mould, n)
    board.run(0)
    return n * steps / timed(board.run, steps)


def mould_with_numpy(n, steps):
    rng, slime = np.random.default_rng(0), np.zeros((SIZE, SIZE))
    x, y, angle = rng.random((3, n)) * [[SIZE], [SIZE], [math.tau]]

    def cells(x, y):
        return np.floor(x).astype(int) % SIZE, np.floor(y).astype(int) % SIZE

    start = time.process_time()
    for _ in range(steps):
        left, ahead, right = [
            slime[cells(x + 9 * np.cos(towards), y + 9 * np.sin(towards))]
            for towards in (angle + 0.4, angle, angle - 0.4)
        ]
        angle = angle + (ahead < np.maximum(left, right)) * np.where(left > right, 0.4, -0.4)
        x, y = (x + np.cos(angle)) % SIZE, (y + np.sin(angle)) % SIZE
        np.add.at(slime, cells(x, y), 1.0)
        spread(slime)
    return n * steps / (time.process_time() - start)


def report(to):
    bytes(30_000_000)  # freeing a large block keeps NumPy's temporaries on the heap, as in a long-lived notebook
    print(f"         Numba's warm-up, once in a process: {timed(with_smlab, 10, 2):.1f} s", flush=True)
    rates = {}
    for n in (1_000, 10_000, 100_000):
        rates[n], numpy, mesa = best(
            partial(with_smlab, n, 200), partial(with_numpy, n, 200), partial(with_mesa, n, 300_000 // n)
        )
        to.ratio(f"{n:,} ants", rates[n], "NumPy", numpy, 5)
        if n == 1_000:
            to.note(f"Mesa with {n:,}, {rates[n] / mesa:.0f} times slower", mesa)
        else:
            to.ratio(f"{n:,} ants", rates[n], "Mesa", mesa, 100)
    to.note("10,000 ants for 2,000 steps, which takes in four keyframes", *best(partial(with_smlab, 10_000, 2_000)))
    to.scaling("1,000,000 ants", rates[100_000], *best(partial(with_smlab, 1_000_000, 50)))
    ours, numpy = best(partial(mould_with_smlab, 10_000, 200), partial(mould_with_numpy, 10_000, 200))
    to.ratio("10,000 cells of slime mould", ours, "NumPy", numpy, 2)
