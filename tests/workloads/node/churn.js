'use strict';
// Functions of one size are made, run and collected, so that each takes the addresses of the last.
// Function N is called by witness N % 3, which never changes, and has its call on line N % 3 + 2.
const vm = require('vm');

// With this add-on, the time goes by in a second isolate, whose scripts have the same numbers.
const other = process.argv[3] && require(process.argv[3]);

/** @type {(milliseconds: number) => void} */
function spin(milliseconds) {
  for (const end = process.cpuUsage().user + 1000 * milliseconds; process.cpuUsage().user < end;) {
    if (other) other.run(`\n(function guest() { for (let i = 0; i < 1e6; i++); })(${Math.random()})`);
    for (let i = 0; i < 5000; i++) Math.sqrt(i);
  }
}

/** @type {((f: Function) => void)[]} */
const witnesses = [
  function witness0(f) { f(spin); },
  function witness1(f) { f(spin); },
  function witness2(f) { f(spin); },
];

for (let n = 1000; n < 1000 + Number(process.argv[2]); n++) {
  const lines = ['', '', ''];
  lines[n % 3] = 'spin(4);';
  witnesses[n % 3](vm.runInThisContext(`(function made${n}(spin) {\n${lines.join('\n')}\n})`,
    { filename: 'made.js' }));
  global.gc();
}
