// The recorded values: unpacking them, and looking them up.

const PAGE = JSON.parse(document.getElementById("data").textContent);

/** An array [step, ...] of floats. */
class Variable {
  constructor(shape, values) {
    this.shape = shape;
    this.values = values;
  }

  at(...index) {
    return this.values[index.reduce((place, position, axis) => place * this.shape[axis] + position, 0)];
  }

  /** The values along the last axis. */
  row(...index) {
    const width = this.shape.at(-1);
    const start = width * index.reduce((place, position, axis) => place * this.shape[axis] + position, 0);
    return this.values.subarray(start, start + width);
  }
}

/** Undoes `_pack` in explorer.py. */
async function unpack({ shape, packed }) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  const inflated = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bits = new Uint32Array(await new Response(inflated).arrayBuffer());
  const perStep = bits.length / shape[0];
  for (let place = perStep; place < bits.length; place++) bits[place] ^= bits[place - perStep];
  return new Variable(shape, new Float32Array(bits.buffer));
}

async function unpackRun(run) {
  const entries = Object.entries(run.variables).map(async ([name, packed]) => [name, await unpack(packed)]);
  return { ...run, variables: Object.fromEntries(await Promise.all(entries)) };
}

function headCount(run, kind) {
  return run.variables[`${kind}_weights`]?.shape[1] ?? 0;
}

function largestSize(values) {
  return values.reduce((most, value) => (Number.isFinite(value) ? Math.max(most, Math.abs(value)) : most), 0);
}

function placeOfLargest(values) {
  return values.reduce((best, value, place) => (value > values[best] ? place : best), 0);
}

function number(value, decimals = 2) {
  return value.toFixed(decimals).replace("-", "−");
}

function signed(value) {
  return value > 0 ? `+${value}` : number(value, 0);
}
