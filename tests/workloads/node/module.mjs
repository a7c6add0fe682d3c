/** @type {(spin: () => number) => number} */
export function exported(spin) {
  return spin() + 1;
}
