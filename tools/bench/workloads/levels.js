'use strict';
// Spins below 32 functions, which with the module loader's make about 40 frames. It stops itself
// first, for a profiler to attach. With "compiled", the functions have been run often before.
const LEVELS = 32;
const LIFETIME_MS = 600000;

let source = `function level_${LEVELS}(rounds) {
  let x = 1;
  for (let i = 0; i < rounds; i++) x = (Math.imul(x, 31) + i) & 0xfffffff;
  return x;
}`;
for (let level = 1; level < LEVELS; level++) {
  source += `\nfunction level_${level}(rounds) { return level_${level + 1}(rounds) + 1; }`;
}

const first = new Function(`${source}\nreturn level_1;`)();

if (process.argv[2] === 'compiled') {
  for (let i = 0; i < 100000; i++) first(10);
}
first(1e8);
process.kill(process.pid, 'SIGSTOP');
for (const end = Date.now() + LIFETIME_MS; Date.now() < end;) first(1e9);
