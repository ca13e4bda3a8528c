// The recorded values: unpacking them, and looking them up.

const PAGE = JSON.parse(document.getElementById("data").textContent);

/** An array [step, ...] of floats, with its declaration: `dims`, `range` and `meaning`. */
class Variable {
  constructor(declaration, values) {
    Object.assign(this, declaration, { values });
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

function inflate(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

/** Undoes `_pack` in explorer.py. */
async function unpack({ packed, ...declaration }) {
  const bits = new Uint32Array(await inflate(packed).arrayBuffer());
  const perStep = bits.length / declaration.shape[0];
  for (let place = perStep; place < bits.length; place++) bits[place] ^= bits[place - perStep];
  return new Variable(declaration, new Float32Array(bits.buffer));
}

async function unpackRun(run) {
  const entries = Object.entries(run.variables).map(async ([name, packed]) => [name, await unpack(packed)]);
  const variables = Object.fromEntries(await Promise.all(entries));
  return { ...run, variables, stories: await inflate(run.stories).json() };
}

const weightsOf = (run, kind) => run.variables[run.heads[kind]?.weights];
const headCount = (run, kind) => weightsOf(run, kind)?.shape[1] ?? 0;
const headName = (run, kind, head) => (headCount(run, kind) > 1 ? `${kind} head ${head}` : `${kind} head`);

function placeOfLargest(values) {
  return values.reduce((best, value, place) => (value > values[best] ? place : best), 0);
}

function number(value, decimals = 2) {
  return value.toFixed(decimals).replace("-", "−");
}

const brief = (value) => number(value, Number.isInteger(value) ? 0 : 2);

function signed(label) {
  if (typeof label === "string") return label;
  return label > 0 ? `+${label}` : number(label, 0);
}
