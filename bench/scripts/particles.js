// Arithmetic on typed arrays, then short-lived objects of several shapes, maps and sorting.
'use strict';

class Vector {
  constructor(x, y) {
    this.x = x;
    this.y = y;
  }
  plus(other) {
    return new Vector(this.x + other.x, this.y + other.y);
  }
  times(factor) {
    return new Vector(this.x * factor, this.y * factor);
  }
}

class Drifter {
  constructor(seed) {
    this.position = new Vector(seed % 97, seed % 89);
    this.velocity = new Vector((seed % 7) - 3, (seed % 5) - 2);
  }
  step() {
    this.position = this.position.plus(this.velocity.times(0.01));
  }
}

class Orbiter extends Drifter {
  step() {
    this.velocity = this.velocity.plus(this.position.times(-0.01));
    super.step();
  }
}

function multiply(size, seed) {
  const matrix = Float64Array.from({ length: size * size }, (_, i) => Math.sin(i + seed));
  let total = 0;
  for (let row = 0; row < size; row++)
    for (let column = 0; column < size; column++)
      for (let i = 0; i < size; i++) total += matrix[row * size + i] * matrix[i * size + column];
  return total;
}

function busiestCell(count, seed) {
  const particles = Array.from({ length: count }, (_, i) => new (i % 3 ? Drifter : Orbiter)(i + seed));
  for (let step = 0; step < 50; step++) particles.forEach((particle) => particle.step());
  const cells = new Map();
  for (const { position } of particles) {
    const key = `${position.x >> 2},${position.y >> 2}`;
    cells.set(key, (cells.get(key) || 0) + 1);
  }
  return [...cells.values()].sort((a, b) => b - a)[0];
}

let total = 0;
for (let round = 0; round < Number(process.argv[2]); round++)
  total += multiply(120, round) + busiestCell(3000, round);
console.log(total.toFixed(3));
