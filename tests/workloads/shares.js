'use strict';

/** @returns {number} */
function cpuMilliseconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/**
 * @param {number} milliseconds
 * @returns {number}
 */
function jsBurn(milliseconds) {
  let x = 1;
  for (const end = cpuMilliseconds() + milliseconds; cpuMilliseconds() < end;) {
    for (let i = 0; i < 500000; i++) x = (Math.imul(x, 31) + i) & 0xfffffff;
  }
  return x;
}

/** @returns {number} */
function jsHeavy() { return jsBurn(350); }
/** @returns {number} */
function jsLight() { return jsBurn(150); }
/** @returns {number} */
function jsMain() { return jsHeavy() + jsLight(); }

jsMain();
