'use strict';
// Each scene spins for a while, and notes the stack that V8 itself gives there. Größe: 大
const v8 = require('v8');
const vm = require('vm');
const { Worker, isMainThread } = require('worker_threads');

const MILLISECONDS = 60;
Error.stackTraceLimit = Infinity;
v8.setFlagsFromString('--allow-natives-syntax');
/** @type {(name: string) => (f: Function) => any} */
const intrinsic = (name) => vm.runInThisContext(`(f) => %${name}(f)`);

/** @returns {number} */
function cpuMilliseconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

let scene = '';

/** @returns {number} */
function spin() {
  let x = 1;
  if (!scene) return x;
  Error.prepareStackTrace = (_, sites) => sites.filter((site) => !site.isAsync()).map((site) =>
    [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);
  require('fs').appendFileSync(process.env.STACKS, JSON.stringify([scene, new Error().stack]) + '\n');
  for (const end = cpuMilliseconds() + MILLISECONDS; cpuMilliseconds() < end;) {
    for (let i = 0; i < 200000; i++) x = (Math.imul(x, 31) + i) & 0xfffffff; // the loop
  }
  return x;
}

/** @type {(name: string, run: () => any) => void} */
function play(name, run) {
  scene = name;
  run();
  scene = '';
}

class Cart {
  get size() {
    return 1 + spin();
  }

  total() {
    const before = [1, 2].length;
    return before + this.size;
  }
}

const shop = { checkout: {} };
shop.checkout.inferred = function () {
  return new Cart().total();
};

function interpreted() {
  return [1].map(() =>
    shop.checkout.inferred());
}

/** @type {(n: number) => number} */
function baseline(n) {
  // Wide operands have prefixes, and so other sizes.
  n += 1000;
  n *= 100000;
  if (n < 0) return -spin();
  n += spin();
  return n + 1;
}

/** @type {(n: number) => number} */
function innermost(n) {
  return n +
    spin();
}
/** @type {(n: number) => number} */
function inlined(n) {
  n += 2;
  return innermost(n) + 1;
}
/** @type {(n: number) => number} */
function optimised(n) {
  n *= 3;
  return inlined(n) + 1;
}

/** @type {(n: number) => number} */
function maglev(n) {
  n *= 5;
  return spin() + n;
}

function größe大() {
  return spin() + 1;
}

/** @type {(f: (n: number) => number, how: string, ...callees: Function[]) => void} */
function compile(f, how, ...callees) {
  [f, ...callees].forEach(intrinsic('PrepareFunctionForOptimization'));
  f(1);
  f(2);
  intrinsic(how)(f);
  f(3);
}

function crowded() {
  const names = Array.from({ length: 80 }, (_, i) => `v${i}`);
  return vm.runInThisContext(`(function manyLocals(spin) {\r\n let ${names};\r\n\r\n`
    + `const keep = () => [${names}];\r\n return spin() + keep().length;\r\n})`,
  { filename: 'generated.js', lineOffset: 100 });
}

function matching() {
  const text = 'ab'.repeat(2000);
  for (const end = cpuMilliseconds() + MILLISECONDS; cpuMilliseconds() < end;) /[ab]*c/.test(text);
}

function inWorker() {
  return spin() + 1;
}

async function later() {
  await null;
  play('awaited', function resumed() { spin(); });
  const module = await import('./module.mjs');
  play('module', () => module.exported(spin));
  new Worker(__filename);
}

function main() {
  play('interpreted', interpreted);
  baseline(1);
  intrinsic('CompileBaseline')(baseline);
  play('baseline', () => baseline(1));
  compile(optimised, 'OptimizeFunctionOnNextCall', inlined, innermost);
  play('optimised', () => optimised(4));
  compile(maglev, parseInt(process.versions.node) < 24 ? 'OptimizeFunctionOnNextCall'
    : 'OptimizeMaglevOnNextCall');
  play('maglev', () => maglev(4));
  play('unicode', größe大);
  play('crowded', () => crowded()(spin));
  play('add-on', () => require(process.env.ADD_ON).callBack(function fromAddOn() { spin(); }));
  matching();
  setTimeout(later);
}

intrinsic('NeverOptimizeFunction')(play);
if (isMainThread) main();
else play('worker', inWorker);
// Lines are read from the living script.
if (!isMainThread) setTimeout(() => {}, 700);
